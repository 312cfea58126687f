"""Keeps cuDNN in single precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch


@contextmanager
def without_tf32(operation: Literal["conv", "rnn"]) -> Iterator[None]:
    """By default cuDNN rounds the factors of convolutions and recurrences to ten bits."""
    # Not through `torch.backends.cudnn.rnn`: in older releases a submodule of that name can hide the setting.
    before = torch._C._get_fp32_precision_getter("cuda", operation)
    torch._C._set_fp32_precision_setter("cuda", operation, "ieee")
    try:
        yield
    finally:
        torch._C._set_fp32_precision_setter("cuda", operation, before)
