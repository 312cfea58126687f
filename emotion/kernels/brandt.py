"""Brandt's segmentation: cut a signal wherever two autoregressive models explain it far better than one."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]

#: White noise that every model assumes, relative to the signal's power. It keeps silence and pure tones well posed.
NOISE_FLOOR = 1e-5

# Sums may be reordered and fused, which lets them use vector instructions.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@compiled
def lag_products(signal: Vector, start: int, stop: int, order: int) -> Vector:
    """Σ x[n]·x[n − k] over start ≤ n < stop, for k = 0..order."""
    products = np.zeros(order + 1)
    present = signal[start:stop]
    for lag in range(order + 1):
        past = signal[start - lag : stop - lag]
        total = 0.0
        for n in range(len(present)):
            total += present[n] * past[n]
        products[lag] = total
    return products


@compiled
def cost(signal: Vector, start: int, stop: int, products: Vector, floor: float, work: Matrix) -> float:
    """J = n·ln(R/n), where R is the energy that the best linear predictor leaves of the n samples from `start` on.

    `products` are the interval's `lag_products`, and `work` is a square matrix of their size to write in.
    """
    order, count = len(products) - 1, stop - start
    # Row i of the covariance belongs to the lag order − i, so the last pivot of its LDLᵀ factorisation is R.
    head, tail = signal[start - order : start], signal[stop - order : stop]
    for j in range(order + 1):
        work[order, j] = products[order - j]
    work[order, order] += floor * count
    for i in range(order - 1, -1, -1):
        for j in range(i + 1):
            work[i, j] = work[i + 1, j + 1] + head[i] * head[j] - tail[i] * tail[j]
    for j in range(order):
        inverse = 1 / work[j, j]
        for i in range(j + 1, order + 1):
            work[j, i] = work[i, j] * inverse
        for i in range(j + 1, order + 1):
            factor = work[i, j]
            for k in range(j + 1, i + 1):
                work[i, k] -= factor * work[j, k]
    return count * math.log(work[order, order] / count)


@compiled
def next_change(signal: Vector, start: int, order: int, step: int, span: int, threshold: float, floor: float) -> int:
    """The first change of model after `start`, or the signal's length. The test window is `span` steps long."""
    steps = (len(signal) - start) // step
    if steps < 2 * span:
        return len(signal)
    work = np.empty((order + 1, order + 1))
    sums = np.empty((steps + 1, order + 1))
    costs = np.empty(steps + 1)
    sums[0] = 0
    for now in range(1, steps + 1):
        stop = start + now * step
        sums[now] = sums[now - 1] + lag_products(signal, stop - step, stop, order)
        if now >= span:
            costs[now] = cost(signal, start, stop, sums[now], floor, work)
        if now >= 2 * span:
            recent = cost(signal, stop - span * step, stop, sums[now] - sums[now - span], floor, work)
            if costs[now] - costs[now - span] - recent > threshold:
                break
    else:
        return len(signal)

    end = min(stop + span * step, len(signal))
    whole = sums[now] + lag_products(signal, stop, end, order)
    least, change = math.inf, stop
    for split in range(max(span, now - 2 * span), min(now, (end - start) // step - span) + 1):
        total = costs[split] + cost(signal, start + split * step, end, whole - sums[split], floor, work)
        if total < least:
            least, change = total, start + split * step
    return change


def boundaries(signal: Vector, order: int, step: int, span: int, threshold: float) -> list[int]:
    """The edges of the stationary segments of a signal with zero mean, from 0 to its length."""
    floor = NOISE_FLOOR * float(signal @ signal) / max(len(signal), 1)
    edges = [0]
    while floor > 0 and edges[-1] < len(signal):
        edges.append(next_change(signal, edges[-1] + order + step, order, step, span, threshold, floor))
    return edges if floor > 0 else [0, len(signal)]
