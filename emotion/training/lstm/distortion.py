"""Random changes to feature frames that stand for another voice or microphone, and so last for a whole sequence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from emotion.models.base import Examples
from emotion.models.lstm_recipe import Recipe

#: The most sequences whose means are kept.
MOST_VOICES = 512


class Distortion(NamedTuple):
    """x ↦ scale·x + offset, with both of shape [batch, 1, width]."""

    scale: Tensor
    offset: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return torch.addcmul(self.offset, self.scale, features)


class Distorter(nn.Module):
    """Draws log-normal scales, and normal offsets of covariance voice_noise²·W + offset_noise²·I.

    W is the covariance of the training sequences' means within their classes. It holds what differs between voices,
    sentences and rooms and says nothing about the class, so the network learns to look past just that.
    """

    #: [sequences, width], such that W is its Gram matrix.
    voices: Tensor

    def __init__(self, examples: Examples, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        # An even stride could fall in step with the corpus's order, and meet only one class or one kind of copy.
        sample = torch.randperm(len(examples.targets), generator=torch.Generator().manual_seed(0))[:MOST_VOICES]
        means = torch.stack([examples.sequences[index].mean(0) for index in sample.tolist()])
        targets = examples.targets[sample]
        for target in targets.unique():
            means[targets == target] -= means[targets == target].mean(0)
        self.register_buffer("voices", means / len(means) ** 0.5, persistent=False)

    def draw(self, count: int) -> Distortion:
        def normal(size: int) -> Tensor:
            return torch.randn(count, 1, size, device=self.voices.device)

        voices, width = self.voices.shape
        offset = self.recipe.voice_noise * normal(voices) @ self.voices + self.recipe.offset_noise * normal(width)
        return Distortion((self.recipe.scale_noise * normal(width)).exp(), offset)
