"""Groups items into batches of similar length that suit the device's memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import torch

    from emotion.frontends import FrontEnd
    from emotion.models.base import Encoder

Item = TypeVar("Item")

#: How many batches' worth of a stream are sorted together, at first and at most.
FIRST_POOL, POOLED_BATCHES = 1 / 16, 4
LEAST_SECONDS, CPU_SECONDS, GPU_SECONDS = 15.0, 60.0, 2000.0
#: The features of a batch. Speed copies and intermediate results take several times as much, for each thread.
CPU_NUMBERS, GPU_NUMBERS = 1_250_000, 50_000_000
#: What the front end and the encoder may hold at once on a GPU: 2 GB.
GPU_WORKING_NUMBERS = 500_000_000


def similar_lengths(lengths: Sequence[float], budget: float, counts: Sequence[int] | None = None) -> list[list[int]]:
    """Indices, longest first, in batches whose padded size is within the budget. A longer item goes alone.

    An item may stand for several rows of a batch, as `counts` says.
    """
    batches: list[list[int]] = []
    rows = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        own = counts[index] if counts else 1
        if not batches or (rows + own) * lengths[batches[-1][0]] > budget:
            batches.append([])
            rows = 0
        batches[-1].append(index)
        rows += own
    return batches


def stream_batches(items: Iterable[Item], length_of: Callable[[Item], float], budget: float) -> Iterator[list[Item]]:
    """`similar_lengths` for a stream, of which only a few batches' worth is held at once.

    The first pools are small, so that the device soon has work.
    """

    def drain() -> list[list[Item]]:
        batches = [[pool[index] for index in batch] for batch in similar_lengths([*map(length_of, pool)], budget)]
        pool.clear()
        return batches

    pool: list[Item] = []
    held, enough = 0.0, FIRST_POOL * budget
    for item in items:
        pool.append(item)
        held += length_of(item)
        if held >= enough:
            yield from drain()
            held, enough = 0.0, min(2 * enough, POOLED_BATCHES * budget)
    yield from drain()


def ordered_batches(items: Iterable[Item], length_of: Callable[[Item], float], budget: float) -> Iterator[list[Item]]:
    """Runs of a stream's items, in their own order, whose padded size is within the budget."""
    batch: list[Item] = []
    longest = 0.0
    for item in items:
        if batch and (len(batch) + 1) * max(longest, length_of(item)) > budget:
            yield batch
            batch, longest = [], 0.0
        batch.append(item)
        longest = max(longest, length_of(item))
    if batch:
        yield batch


def batch_seconds(device: torch.device, frontend: FrontEnd | None = None, encoder: Encoder | None = None) -> float:
    """Seconds of padded audio a batch: few enough for a CPU's caches, and enough to fill a GPU but not its memory."""
    on_gpu = device.type == "cuda"
    numbers, most = (GPU_NUMBERS, GPU_SECONDS) if on_gpu else (CPU_NUMBERS, CPU_SECONDS)
    if not frontend:
        return most
    frames = numbers / frontend.width
    if on_gpu:
        frames = min(frames, GPU_WORKING_NUMBERS / (frontend.working_width + (encoder.working_width if encoder else 0)))
    return min(max(frames * frontend.hop, LEAST_SECONDS), most)
