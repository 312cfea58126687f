"""Groups items into batches of similar length that suit the device's memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch

from emotion.errors import InputError
from emotion.frontends import FrontEnd

Item = TypeVar("Item")

#: How many batches' worth of a stream are sorted together.
POOLED_BATCHES = 4
LEAST_SECONDS, CPU_SECONDS, GPU_SECONDS = 15.0, 60.0, 2000.0
#: The features of a batch. Speed copies and intermediate results take several times as much, for each thread.
CPU_NUMBERS, GPU_NUMBERS = 1_250_000, 50_000_000


def similar_lengths(lengths: Sequence[float], budget: float) -> list[list[int]]:
    """Indices, longest first, in batches whose padded size is within the budget. A longer item goes alone."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if not batches or (len(batches[-1]) + 1) * lengths[batches[-1][0]] > budget:
            batches.append([])
        batches[-1].append(index)
    return batches


def stream_batches(items: Iterable[Item], length_of: Callable[[Item], float], budget: float) -> Iterator[list[Item]]:
    """`similar_lengths` for a stream, of which only a few batches' worth is held at once."""

    def drain() -> list[list[Item]]:
        batches = [[pool[index] for index in batch] for batch in similar_lengths([*map(length_of, pool)], budget)]
        pool.clear()
        return batches

    pool: list[Item] = []
    held = 0.0
    for item in items:
        pool.append(item)
        held += length_of(item)
        if held >= POOLED_BATCHES * budget:
            yield from drain()
            held = 0.0
    yield from drain()


def batch_seconds(device: torch.device, frontend: FrontEnd | None = None) -> float:
    """Seconds of padded audio a batch: few enough for a CPU's caches, and enough to fill a GPU but not its memory."""
    on_gpu = device.type == "cuda"
    numbers, least, most = (
        (GPU_NUMBERS, CPU_SECONDS, GPU_SECONDS) if on_gpu else (CPU_NUMBERS, LEAST_SECONDS, CPU_SECONDS)
    )
    return min(max(numbers * frontend.hop / frontend.width, least), most) if frontend else most


@contextmanager
def gpu_memory_errors() -> Iterator[None]:
    """Turn a full GPU into a message."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory. Stop other programs on it, choose a smaller front end, model or "
            "model.batch_size, or use the CPU (trainer.accelerator=cpu; to predict, --device cpu)."
        ) from error
