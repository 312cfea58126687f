"""Random changes to feature frames that stand for another voice or microphone, and so last for a whole sequence."""

from typing import NamedTuple

import torch
from torch import Tensor

from emotion.models.lstm_recipe import Recipe


class Distortion(NamedTuple):
    """x ↦ scale·x + offset, with both of shape [batch, 1, width]."""

    scale: Tensor
    offset: Tensor

    @classmethod
    def draw(cls, features: Tensor, recipe: Recipe) -> "Distortion":
        columns = features[:, :1]
        kept = (torch.rand_like(columns) >= recipe.column_dropout) / (1 - recipe.column_dropout)
        scale = (recipe.scale_noise * torch.randn_like(columns)).exp()
        return cls(kept * scale, kept * recipe.offset_noise * torch.randn_like(columns))

    def __call__(self, features: Tensor) -> Tensor:
        return torch.addcmul(self.offset, self.scale, features)
