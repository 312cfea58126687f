"""The public names of the mixtures that serve on their own."""

from emotion.models.meslin.mixture import DiagonalMixture, SharedDensity

__all__ = ["DiagonalMixture", "SharedDensity"]
