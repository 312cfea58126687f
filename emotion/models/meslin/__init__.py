"""The default model: reservoirs, and a mixture of Gaussians for each class."""

from emotion.models.meslin.model import MESLiN

__all__ = ["MESLiN"]
