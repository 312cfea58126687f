"""Keeps cuDNN in single precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch


@contextmanager
def without_tf32(operation: Literal["conv", "rnn"]) -> Iterator[None]:
    """By default cuDNN rounds the factors of convolutions and recurrences to ten bits."""
    backend = getattr(torch.backends.cudnn, operation)
    before, backend.fp32_precision = backend.fp32_precision, "ieee"
    try:
        yield
    finally:
        backend.fp32_precision = before
