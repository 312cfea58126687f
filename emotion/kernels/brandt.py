"""Brandt's segmentation: cut a signal wherever two autoregressive models explain it far better than one."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit, uintp
from numpy.typing import NDArray

from emotion.kernels import jit
from emotion.kernels.simd import LANES, load, store

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Steps = NDArray[np.int64]

#: White noise that every model assumes, relative to the signal's power. It keeps silence and pure tones well posed.
NOISE_FLOOR = 1e-5
EVERY_LANE = tuple(range(LANES))

compiled = partial(jit.compiled, error_model="numpy")


class Segment(NamedTuple):
    """A signal from `start` on, in steps of `step` samples. The last step may be cut short."""

    signal: Vector
    start: int
    step: int
    #: [steps + 1, order + 1]: row r, column k is Σ x[n]·x[n − k] over the first r steps.
    sums: Matrix
    #: The power of the noise floor.
    floor: float


@compiled()
def _place(segment: Segment, steps: int) -> int:
    return min(segment.start + steps * segment.step, len(segment.signal))


@compiled(fastmath={"reassoc", "contract"})
def accumulate(segment: Segment, first: int, last: int) -> None:
    """Extend the sums from row `first` to row `last`."""
    signal, sums = segment.signal, segment.sums
    for row in range(first, last):
        # Unsigned indices spare numba its test for negative ones.
        start, stop = uintp(_place(segment, row)), uintp(_place(segment, row + 1))
        for lag in range(uintp(len(sums[row]))):
            total = 0.0
            for n in range(start, stop):
                total += signal[n] * signal[n - lag]
            sums[row + 1, lag] = sums[row, lag] + total


@njit(inline="always")
def _lanes(row: Vector) -> Any:
    return load(row, EVERY_LANE)


@compiled()
def costs(segment: Segment, firsts: Steps, lasts: Steps) -> Vector:
    """J = n·ln(R/n), where R is the energy that the best linear predictor leaves of an interval's n samples.

    There is an interval for each SIMD lane, from one of the steps `firsts` to its partner in `lasts`.
    """
    signal, sums, order = segment.signal, segment.sums, segment.sums.shape[1] - 1
    work, heads, tails = np.empty((order + 1, order + 1, LANES)), np.empty((order, LANES)), np.empty((order, LANES))
    counts = np.empty(LANES)
    # Row i of the covariance belongs to the lag order − i. Each row is the one below it, a sample earlier.
    for lane in range(LANES):
        first, last = firsts[lane], lasts[lane]
        start, stop = _place(segment, first), _place(segment, last)
        counts[lane] = stop - start
        for j in range(order + 1):
            work[order, j, lane] = sums[last, order - j] - sums[first, order - j]
        work[order, order, lane] += segment.floor * counts[lane]
        for j in range(order):
            heads[j, lane], tails[j, lane] = signal[start - order + j], signal[stop - order + j]
    for i in range(order - 1, -1, -1):
        head, tail = _lanes(heads[i]), _lanes(tails[i])
        for j in range(i + 1):
            store(work[i, j], _lanes(work[i + 1, j + 1]) + head * _lanes(heads[j]) - tail * _lanes(tails[j]), 0)
    # With lag 0 last, R is the last pivot of the LDLᵀ factorisation. Lᵀ goes above the diagonal, and L·D below.
    for j in range(uintp(order + 1)):
        for i in range(j, uintp(order + 1)):
            rest = _lanes(work[i, j])
            for k in range(j):
                rest = rest - _lanes(work[i, k]) * _lanes(work[k, j])
            store(work[j, i], rest / _lanes(work[j, j]), 0)
            store(work[i, j], rest, 0)
    for lane in range(LANES):
        counts[lane] *= math.log(work[order, order, lane] / counts[lane])
    return counts


@compiled()
def _ramp(first: int, rise: int, most: int) -> Steps:
    """A number for each lane: first, first + rise, … but no more than `most`."""
    steps = np.empty(LANES, np.int64)
    for lane in range(LANES):
        steps[lane] = min(first + rise * lane, most)
    return steps


@compiled()
def _first_alarm(segment: Segment, span: int, threshold: float, grown: Vector) -> int:
    """The first b at which J(0, b) − J(0, b − span) − J(b − span, b) passes the threshold, or 0 if there is none.

    `grown[b]` gets J(0, b) on the way.
    """
    steps = (len(segment.signal) - segment.start) // segment.step
    accumulate(segment, 0, span - 1)
    for block in range(span, steps + 1, LANES):
        ends = _ramp(block, 1, steps)
        accumulate(segment, block - 1, ends[-1])
        whole = costs(segment, _ramp(0, 0, 0), ends)
        recent = costs(segment, _ramp(block - span, 1, steps - span), ends) if ends[-1] >= 2 * span else whole
        for lane, end in enumerate(ends):
            grown[end] = whole[lane]
            if end >= 2 * span and whole[lane] - grown[end - span] - recent[lane] > threshold:
                return end
    return 0


@compiled()
def next_change(segment: Segment, span: int, threshold: float, grown: Vector) -> int:
    """The segment's first change of model, or the signal's length. The test window is `span` steps long.

    The segment grows until its last window no longer fits the rest. The change is then put where it best splits the
    segment and one more window. `grown` and the segment's sums are written in.
    """
    steps = (len(segment.signal) - segment.start) // segment.step
    alarm = _first_alarm(segment, span, threshold, grown) if steps >= 2 * span else 0
    if not alarm:
        return len(segment.signal)
    end, last = min(alarm + span, steps + 1), min(alarm, steps - span)
    accumulate(segment, alarm, end)
    least, change = math.inf, alarm
    for block in range(max(span, alarm - 2 * span), last + 1, LANES):
        splits = _ramp(block, 1, last)
        after = costs(segment, splits, _ramp(end, 0, end))
        for lane, split in enumerate(splits):
            if grown[split] + after[lane] < least:
                least, change = grown[split] + after[lane], split
    return _place(segment, change)


@compiled()
def boundaries(signal: Vector, order: int, step: int, span: int, threshold: float) -> list[int]:
    """The edges of the stationary segments of a signal with zero mean, from 0 to its length."""
    energy = 0.0
    for sample in signal:
        energy += sample * sample
    if energy == 0:
        return [0, len(signal)]
    rows = len(signal) // step + 2
    sums, grown, floor = np.zeros((rows, order + 1)), np.empty(rows), NOISE_FLOOR * energy / len(signal)
    edges = [0]
    while edges[-1] < len(signal):
        # A model that reached back over the last change would soon find a false one.
        segment = Segment(signal, edges[-1] + order + step, step, sums, floor)
        edges.append(next_change(segment, span, threshold, grown))
    return edges
