"""Feature frames in, class scores out."""

from emotion.models.base import MODELS, Model
from emotion.models.reservoir import Reservoir

__all__ = ["MODELS", "Model", "Reservoir"]
