"""What a model predicts: classes or ratings. Each target owns its loss, output, calibration and score."""

from emotion.targets.base import TARGETS, Target
from emotion.targets.classes import Classes
from emotion.targets.ratings import Ratings

__all__ = ["TARGETS", "Classes", "Ratings", "Target"]
