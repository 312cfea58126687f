"""Explains a missing library in the light install, which runs exported models without PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from emotion.errors import InputError


@contextmanager
def needing_full_install(subject: str) -> Iterator[None]:
    """Turn the imports that fail in the light install into a message."""
    try:
        yield
    except ModuleNotFoundError:
        if find_spec("torch"):
            raise
        raise InputError(
            f"{subject} needs the full install, with PyTorch. This light one only predicts and embeds, with the .onnx "
            "file that `emotion export` writes in the full one."
        ) from None
