"""Chooses an epoch by validation utterances, which are usually too few to take at their word."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from emotion.models.base import Examples

#: By how many standard errors an epoch's UAR may fall short of the best.
TOLERANCE = 2.0


@dataclass
class Selection:
    """Keeps the latest epoch whose UAR is not clearly below the best so far.

    The highest of many noisy scores is mostly luck, and later epochs, with their smaller steps, are usually better.
    """

    best_uar: float = 0.0
    epochs: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)

    def consider(self, epochs: int, model: nn.Module, scores: Tensor, validation: Examples) -> dict[str, float]:
        """Take the scores of the validation utterances after so many epochs, and return figures to log."""
        targets = torch.zeros(len(scores), dtype=torch.long).scatter(0, validation.owners, validation.targets)
        weights = 1 / torch.bincount(targets)[targets].double()
        weights /= weights.sum()
        uar = float(weights[scores.argmax(1) == targets].sum())
        self.best_uar = max(self.best_uar, uar)
        standard_error = (max(0, uar * (1 - uar)) * float(weights.square().sum())) ** 0.5
        if uar >= self.best_uar - TOLERANCE * standard_error:
            self.epochs = epochs
            self.weights = {name: value.clone() for name, value in model.state_dict().items()}
        loss = float(cross_entropy(scores.double(), targets, reduction="none") @ weights)
        return {"validation_loss": loss, "validation_uar": uar}
