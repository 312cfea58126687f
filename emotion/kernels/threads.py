"""Threads for compiled loops that release the GIL."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Take denormal numbers for zero in this thread."""
    was_flushing = sys.float_info.min / 2 == 0  # PyTorch can set the thread's flag but not read it.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def run_in_threads(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[job(item) for item in items]` on as many threads as PyTorch may use, with denormal numbers flushed to zero.

    A signal that decays into denormals slows a loop up to a hundredfold. The pool lasts for one call, so that, unlike
    numba's own, it survives a fork and serves several callers at once.
    """

    flushed = denormals_flushed()(job)
    items = list(items)
    workers = min(torch.get_num_threads(), len(items))
    if workers <= 1:
        return [flushed(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(flushed, items))
