"""The reservoir on the CPU, with a tile of neighbouring units in the SIMD lanes.

A run is one reservoir reading one item. Its arithmetic is the same in any batch, so its result is too, bit for bit.
"""

import math
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from emotion.errors import require
from emotion.kernels.jit import compiled
from emotion.kernels.reservoir_tiles import TILE, cycle, load, store, widen
from emotion.kernels.reservoir_weights import VIEWS, Weights
from emotion.kernels.simd import at_least, at_most
from emotion.kernels.threads import run_in_threads

#: Runs that advance in step, so that one's arithmetic fills another's waits.
GROUP = 4
#: The multiplications that repay starting a thread.
JOB_SIZE = 30_000_000

# A minimax fit of tanh(x) = x·P(x²)/Q(x²) up to |x| = 9, where tanh rounds to ±1. Highest powers first.
NUMERATOR = (1.34198249e-08, 2.06612647e-05, 0.0034989962, 0.133839804, 1.0)
DENOMINATOR = (7.80473059e-07, 0.000329103858, 0.0258902068, 0.467173019, 1.0)


def encode(features: Tensor, frames: Tensor, weights: Weights, washout: int, last: bool, views: Tensor) -> Tensor:
    batch, time, _ = features.shape
    reservoirs, units = weights.biases.shape
    counts = frames.tolist()
    require(all(1 <= count <= time for count in counts), f"Each number of frames must lie between 1 and {time}.")

    sequences, lengths, columns, inputs, offsets, diagonals, biases, starts, leak_rates, backward = (
        tensor.contiguous().numpy() for tensor in (features, frames, *weights)
    )
    tiles = _tile(biases, diagonals, inputs)
    offsets = offsets % units  # They may come from a file, and the loop checks no bounds.
    shares = _shares(views.contiguous().numpy(), lengths)
    embeddings = np.empty((batch, reservoirs, units if last else 2 * units), np.float32)
    runs = _schedule((-lengths).argsort(), reservoirs)
    arguments = (
        lengths,
        sequences,
        shares,
        tiles,
        columns,
        offsets,
        starts,
        leak_rates,
        backward,
        washout,
        last,
        embeddings,
    )

    groups = math.ceil(len(runs) / GROUP)
    jobs = max(1, min(sum(counts) * tiles.size // JOB_SIZE, groups, 4 * torch.get_num_threads()))
    run_in_threads(lambda job: _encode_groups(job, jobs, runs, *arguments), range(jobs))
    return torch.from_numpy(embeddings)


@compiled()
def _schedule(longest_first: np.ndarray, reservoirs: int) -> np.ndarray:
    """Each run's item and reservoir. A group is one reservoir reading items of similar length, while they last."""
    runs = np.empty((len(longest_first) * reservoirs, 2), np.int64)
    for run in range(len(runs)):
        rank, reservoir = run // reservoirs, run % reservoirs
        if rank < len(longest_first) // GROUP * GROUP:
            rank, reservoir = rank // GROUP * GROUP + run % GROUP, run // GROUP % reservoirs
        runs[run, 0], runs[run, 1] = longest_first[rank], reservoir
    return runs


@compiled(error_model="numpy")
def _shares(views: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The views in double precision, each scaled to add up to 1 over its item's frames."""
    shares = np.empty(views.shape)
    for item in range(len(frames)):
        for view in range(VIEWS):
            total = 0.0
            for frame in range(frames[item]):
                total += views[item, frame, view]
            scale = 1 / total
            for frame in range(frames[item]):
                shares[item, frame, view] = views[item, frame, view] * scale
    return shares


@compiled()
def _tile(biases: np.ndarray, diagonals: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """[reservoirs, tiles, 1 + links + width, TILE]: all the weights, in the order in which a step reads them."""
    reservoirs, links, units = diagonals.shape
    count, rows = (units + TILE - 1) // TILE, 1 + links + inputs.shape[1]
    tiles = _aligned(np.empty((reservoirs * count * rows + 1) * TILE, np.float32))
    tiles = tiles.reshape(reservoirs, count, rows, TILE)
    for reservoir in range(reservoirs):
        for row in range(rows):
            if row == 0:
                values = biases[reservoir]
            else:
                values = diagonals[reservoir, row - 1] if row <= links else inputs[reservoir, row - 1 - links]
            for tile in range(units // TILE):
                store(tiles, (reservoir, tile, row, 0), load(values, (tile * TILE,)))
            for unit in range(units // TILE * TILE, count * TILE):
                tiles[reservoir, count - 1, row, unit % TILE] = values[unit] if unit < units else 0.0
    return tiles


@compiled(error_model="numpy")
def _encode_groups(
    job: int,
    jobs: int,
    schedule: np.ndarray,
    frames: np.ndarray,
    features: np.ndarray,
    shares: np.ndarray,
    tiles: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    leak_rates: np.ndarray,
    backward: np.ndarray,
    washout: int,
    last: bool,
    embeddings: np.ndarray,
) -> None:
    """Fill in the embeddings of one job's share of the groups."""
    units, links, width, count = starts.shape[1], offsets.shape[1], columns.shape[1], tiles.shape[1]
    padded = count * TILE
    # Steps alternate between two states. Each is written twice in a row, so that a diagonal never has to wrap around.
    states = _aligned(np.zeros(GROUP * 4 * padded + TILE, np.float32)).reshape(GROUP, 2, 2 * padded)
    # Means of h and h², in double precision because the variance of a nearly constant unit is their small difference.
    sums = _aligned(np.zeros(GROUP * 2 * padded + TILE, np.float64)).reshape(GROUP, 2, padded)
    echoes = _aligned(np.zeros((GROUP + 1) * TILE, np.float32)).reshape(GROUP, TILE)
    runs = np.empty((GROUP, 4), np.int64)  # Reservoir, item, frames, and frames of washout.

    for first in range(job * GROUP, len(schedule), jobs * GROUP):
        members = min(GROUP, len(schedule) - first)
        steps, shared_steps = 0, 0
        for member in range(members):
            item, reservoir = schedule[first + member, 0], schedule[first + member, 1]
            length, warm_up = frames[item], min(washout, frames[item])
            runs[member, 0], runs[member, 1], runs[member, 2], runs[member, 3] = reservoir, item, length, warm_up
            steps = max(steps, warm_up + length)
            for unit in range(units):
                states[member, 0, unit] = states[member, 0, units + unit] = starts[reservoir, unit]
                sums[member, 0, unit] = sums[member, 1, unit] = 0.0
        if members == GROUP and runs[0, 0] == runs[1, 0] == runs[2, 0] == runs[3, 0]:
            shared_steps = runs[3, 2] + runs[3, 3]  # Those of the shortest item.

        for step in range(steps):
            old, new = step & 1, ~step & 1
            # Downwards, so that the first tile's second copy overwrites the last tile's spare lanes.
            for tile in range(count - 1, -1, -1):
                unit = tile * TILE
                if step < shared_steps:
                    _echo_together(tiles, offsets, np.uint64(runs[0, 0]), tile, states, old, echoes)
                for member in range(members):
                    reservoir, item = np.uint64(runs[member, 0]), np.uint64(runs[member, 1])
                    length, warm_up = runs[member, 2], runs[member, 3]
                    if step >= warm_up + length:
                        continue
                    position = step if step < warm_up else step - warm_up
                    frame = np.uint64(length - 1 - position if backward[reservoir] else position)

                    if step < shared_steps:
                        drive = load(echoes, (member, 0))
                    else:
                        drive = load(tiles, (reservoir, tile, 0, 0))
                        for link in range(links):
                            sources = load(states, (member, old, unit + offsets[reservoir, link]))
                            drive = drive + load(tiles, (reservoir, tile, 1 + link, 0)) * sources
                    for row in range(width):
                        column = columns[reservoir, row]
                        if column < 0:
                            break
                        value = features[item, frame, column]
                        drive = drive + load(tiles, (reservoir, tile, 1 + links + row, 0)) * value

                    state = load(states, (member, old, unit))
                    state = state + (_tanh(drive) - state) * leak_rates[reservoir]
                    store(states, (member, new, unit), state)
                    store(states, (member, new, units + unit), state)
                    if step >= warm_up:
                        precise = widen(state)
                        weighted = precise * cycle(shares, (item, frame, 0))
                        store(sums, (member, 0, unit), load(sums, (member, 0, unit)) + weighted)
                        store(sums, (member, 1, unit), load(sums, (member, 1, unit)) + weighted * precise)

        for member in range(members):
            embedding = embeddings[runs[member, 1], runs[member, 0]]
            length, warm_up = runs[member, 2], runs[member, 3]
            for unit in range(units):
                if last:
                    embedding[unit] = states[member, (warm_up + length) & 1, unit]
                else:
                    mean = sums[member, 0, unit]
                    embedding[unit] = mean
                    embedding[units + unit] = np.sqrt(np.maximum(sums[member, 1, unit] - mean * mean, 0.0))


@numba.njit(forceinline=True)
def _echo_together(
    tiles: np.ndarray, offsets: np.ndarray, reservoir: Any, tile: int, states: np.ndarray, old: int, echoes: np.ndarray
) -> None:
    """One tile of b + W·h for four states of the same reservoir, loading each weight once."""
    a = b = c = d = load(tiles, (reservoir, tile, 0, 0))
    for link in range(offsets.shape[1]):
        diagonal, source = load(tiles, (reservoir, tile, 1 + link, 0)), tile * TILE + offsets[reservoir, link]
        a = a + diagonal * load(states, (0, old, source))
        b = b + diagonal * load(states, (1, old, source))
        c = c + diagonal * load(states, (2, old, source))
        d = d + diagonal * load(states, (3, old, source))
    store(echoes, (0, 0), a)
    store(echoes, (1, 0), b)
    store(echoes, (2, 0), c)
    store(echoes, (3, 0), d)


@numba.njit(forceinline=True)
def _aligned(array: np.ndarray) -> np.ndarray:
    """All but `TILE` of the numbers, starting on a cache line."""
    skip = -np.int64(array.ctypes.data) % 64 // array.itemsize
    return array[skip : skip + len(array) - TILE]


@numba.njit(forceinline=True)
def _tanh(x: Any) -> Any:
    x = at_most(at_least(x, -9), 9)
    return x * _quartic(NUMERATOR, x * x) / _quartic(DENOMINATOR, x * x)


@numba.njit(forceinline=True)
def _quartic(coefficients: tuple[float, ...], x: Any) -> Any:
    a, b, c, d, e = coefficients
    return (((x * a + b) * x + c) * x + d) * x + e
