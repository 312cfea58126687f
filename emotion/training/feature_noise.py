"""Random changes to feature frames that stand for another voice or microphone, and so last for a whole sequence."""

from typing import NamedTuple

import torch
from torch import Tensor

from emotion.models.recipe import Recipe

#: The most sequences whose means are kept.
MOST_VOICES = 512


class AffineNoise(NamedTuple):
    """x ↦ scale·x + offset, with both of shape [batch, 1, width]."""

    scale: Tensor
    offset: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return torch.addcmul(self.offset, self.scale, features)


class FeatureNoise:
    """Draws log-normal scales, and normal offsets of covariance voice_noise²·W + offset_noise²·I.

    W is the covariance of the training sequences' means within their classes. It holds what differs between voices,
    sentences and rooms and says nothing about the class, so the network learns to look past just that.
    """

    def __init__(self, means: Tensor, design: Tensor, recipe: Recipe, device: torch.device) -> None:
        self.recipe = recipe
        unexplained = means - design @ (torch.linalg.pinv(design) @ means)
        #: [sequences, width], such that W is its Gram matrix.
        self.voices = unexplained.to(device) / len(means) ** 0.5

    def draw(self, count: int) -> AffineNoise:
        def normal(size: int) -> Tensor:
            return torch.randn(count, 1, size, device=self.voices.device)

        voices, width = self.voices.shape
        offset = self.recipe.voice_noise * normal(voices) @ self.voices + self.recipe.offset_noise * normal(width)
        return AffineNoise((self.recipe.scale_noise * normal(width)).exp(), offset)
