"""Feature frames in, class scores out."""

from emotion.models.base import MODELS, Model

__all__ = ["MODELS", "Model"]
