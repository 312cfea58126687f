"""Contexts that keep arithmetic in single precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch


def without_autocast(device: torch.device) -> torch.autocast:
    """A context in which matrix products keep their precision. Half precision would flush quiet bands to zero."""
    return torch.autocast(device.type if torch.amp.is_autocast_available(device.type) else "cpu", enabled=False)


@contextmanager
def without_tf32(operation: Literal["conv", "rnn"], device: torch.device) -> Iterator[None]:
    """A context without TF32, in which cuDNN would round the factors of convolutions and recurrences to ten bits."""
    if device.type != "cuda":
        # The setting is the whole process's, and the CPU's threads would restore it out of order.
        yield
        return
    backend = getattr(torch.backends.cudnn, operation)
    before, backend.fp32_precision = backend.fp32_precision, "ieee"
    try:
        yield
    finally:
        backend.fp32_precision = before
