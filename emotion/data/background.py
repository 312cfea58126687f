"""Work on a stream's items that runs ahead of their use, on background threads."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

#: More would only wait for the interpreter's lock.
MOST_THREADS = 8


def read_ahead(
    read: Callable[[Item], Result],
    items: Iterable[Item],
    depth: int | Callable[[], int] = 32,
    most_threads: int = MOST_THREADS,
) -> Iterator[Result]:
    """`map` on background threads, in order, never more than `depth` items ahead of its consumer. That may vary."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(min(_threads(), most_threads))
    try:
        for item in items:
            pending.append(pool.submit(read, item))
            while len(pending) > (depth() if callable(depth) else depth):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def usable_threads() -> int:
    """The number of threads: PyTorch's if it is imported, or else OMP_NUM_THREADS or this process's cores."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(wanted), cores) if wanted.isdecimal() and int(wanted) else cores


def _threads() -> int:
    """The threads for reading. torchrun leaves PyTorch one, too few to feed a GPU, so its ranks share the cores."""
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 0))
    return max(usable_threads(), (os.cpu_count() or 1) // ranks if ranks else 0)


def parallel_map(compute: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
    """`read_ahead` for tensor work on the CPU, with PyTorch's threads divided between the batches.

    A front end's operations are too small to divide well: their threads would mostly wait for each other.
    """
    import torch  # An exported model reads ahead without it.

    threads = torch.get_num_threads()
    each = math.ceil(threads / MOST_THREADS)
    at_once = threads // each

    @torch.inference_mode()
    def on_own_threads(batch: Item) -> Result:
        torch.set_num_threads(each)
        return compute(batch)

    try:
        yield from read_ahead(on_own_threads, batches, depth=at_once, most_threads=at_once)
    finally:
        # The number is each thread's own, but new threads start with the one that was set last.
        torch.set_num_threads(threads)
