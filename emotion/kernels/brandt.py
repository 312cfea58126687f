"""Brandt's segmentation: cut a signal wherever two autoregressive models explain it far better than one."""

import math
from functools import partial

import numpy as np
from numba import njit, uintp
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]

#: White noise that every model assumes, relative to the signal's power. It keeps silence and pure tones well posed.
NOISE_FLOOR = 1e-5

compiled = partial(njit, cache=True, nogil=True, error_model="numpy")


@compiled(fastmath={"reassoc", "contract"})
def lag_products(signal: Vector, start: int, stop: int, order: int) -> Vector:
    """Σ x[n]·x[n − k] over start ≤ n < stop, for k = 0..order."""
    products = np.empty(order + 1)
    for lag in range(uintp(order + 1)):  # Unsigned indices spare numba its test for negative ones.
        total = 0.0
        for n in range(uintp(start), uintp(stop)):
            total += signal[n] * signal[n - lag]
        products[lag] = total
    return products


@compiled(fastmath={"contract"})
def cost(signal: Vector, start: int, stop: int, products: Vector, floor: float, work: Matrix) -> float:
    """J = n·ln(R/n), where R is the energy that the best linear predictor leaves of the n samples from `start` on.

    `products` are the interval's `lag_products`, and `work` is a square matrix of their size to write in.
    """
    order, count = len(products) - 1, stop - start
    # Row i of the covariance belongs to the lag order − i. Each row is the one below it, a sample earlier.
    head, tail = signal[start - order : start], signal[stop - order : stop]
    for j in range(order + 1):
        work[order, j] = products[order - j]
    work[order, order] += floor * count
    for i in range(order - 1, -1, -1):
        for j in range(i + 1):
            work[i, j] = work[i + 1, j + 1] + head[i] * head[j] - tail[i] * tail[j]
    # With lag 0 last, R is the last pivot of the LDLᵀ factorisation. Lᵀ goes above the diagonal, and L·D below.
    for j in range(uintp(order + 1)):
        for i in range(j, uintp(order + 1)):
            rest = work[i, j]
            for k in range(j):
                rest -= work[i, k] * work[k, j]
            work[j, i] = rest / work[j, j]
            work[i, j] = rest
    return count * math.log(work[order, order] / count)


@compiled()
def next_change(signal: Vector, start: int, step: int, span: int, threshold: float, floor: float, table: Matrix) -> int:
    """The first change of model after `start`, or the signal's length. The test window is `span` steps long.

    The segment [a, b) grows by `step` samples until J(a, b) − J(a, r) − J(r, b) passes the threshold, where [r, b) is
    the test window. The change is then put where it best splits the segment and one more window. `table` is
    written in: row k gets the lag products of the first k steps, and then their cost.
    """
    steps = (len(signal) - start) // step
    if steps < 2 * span:
        return len(signal)
    order = table.shape[1] - 2
    sums, costs = table[:, :-1], table[:, -1]
    work = np.empty((order + 1, order + 1))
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
    energy = lag_products(signal, 0, len(signal), 0)[0]
    if energy == 0:
        return [0, len(signal)]
    floor = NOISE_FLOOR * energy / len(signal)
    table = np.empty((len(signal) // step + 1, order + 2))
    edges = [0]
    while edges[-1] < len(signal):
        # A model that reached back over the last change would soon find a false one.
        start = edges[-1] + order + step
        edges.append(next_change(signal, start, step, span, threshold, floor, table))
    return edges
