"""Feature frames in, class scores out."""

from typing import TYPE_CHECKING, Any

from emotion.models.base import MODELS, Model

if TYPE_CHECKING:
    from emotion.models.meslin.single_reservoir import Reservoir

__all__ = ["MODELS", "Model", "Reservoir"]


def __getattr__(name: str) -> Any:
    """`Reservoir` brings numba, which the other models need not wait for."""
    if name != "Reservoir":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from emotion.models.meslin.single_reservoir import Reservoir

    return Reservoir
