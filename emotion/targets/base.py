"""What every target offers."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn

from emotion.data.manifest import Manifest
from emotion.models.recipe import Recipe
from emotion.registry import Registry

#: Values that are fitted on held-out speakers, by name.
Calibration = Mapping[str, float]


class Uncertainty(NamedTuple):
    """The reasons to lower the confidence of each clip's answer."""

    #: A divisor of at least 1, for novelty and shortness.
    flattening: Tensor
    too_short: Tensor


class Metrics(NamedTuple):
    loss: float
    score: float
    #: The score's standard error, were the utterances independent.
    error: float


class Target(nn.Module):
    """A kind of thing to predict, with its loss, outputs, calibration and score.

    A model gives `scores` [batch, names]. `outputs` makes them calibrated logits or ratings, and `answers`
    makes those what a user sees. `truth` is [count] class numbers, or [count, names] ratings.
    """

    kind: ClassVar[str]
    #: What its score and its answers are called, in logs, files and exported graphs.
    score_name: ClassVar[str]
    answer_name: ClassVar[str]
    #: Whether its truth is numbers to approach.
    regression: ClassVar[bool]
    fewest_names: ClassVar[int]

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = list(names)

    @staticmethod
    def names_in(manifest: Manifest) -> list[str]:
        raise NotImplementedError

    def truth(self, manifest: Manifest) -> Tensor:
        """Each utterance's truth. What the manifest lacks is -1 or NaN."""
        raise NotImplementedError

    def shares(self, manifest: Manifest) -> Tensor | None:
        """[utterances, names]: the shares of the raters' votes, where training should take those for the truth."""
        return None

    def learn(self, truth: Tensor, recipe: Recipe) -> None:
        """Take what the loss and the outputs need from the truth of the training utterances."""
        raise NotImplementedError

    def standardised(self, truth: Tensor) -> Tensor:
        """The truth in the units of the scores."""
        return truth

    def design(self, truth: Tensor) -> Tensor:
        """[count, columns]: the design matrix of a linear model that explains features by the truth."""
        raise NotImplementedError

    def losses(self, scores: Tensor, truth: Tensor, shares: Tensor | None, recipe: Recipe) -> tuple[Tensor, Tensor]:
        """The loss [batch, time] of scores [batch, time, names], and each item's weight."""
        raise NotImplementedError

    def initial_temperature(self, scores: Tensor, truth: Tensor) -> float:
        """The temperature at which a closed-form fit starts, from its scores on training utterances."""
        return 1.0

    def over_parts(self, scores: Tensor, owners: Tensor, clips: int) -> Tensor:
        """Each clip's scores, from those of its voiced parts."""
        raise NotImplementedError

    def outputs(self, scores: Tensor, uncertainty: Uncertainty) -> Tensor:
        raise NotImplementedError

    def answers(self, outputs: Tensor) -> Tensor:
        raise NotImplementedError

    def metrics(self, outputs: np.ndarray, truth: np.ndarray) -> Metrics:
        raise NotImplementedError

    def calibration(
        self, outputs_at: Callable[[float], np.ndarray], truth: np.ndarray, is_copy: np.ndarray, trained: Tensor
    ) -> Calibration:
        """Fit to held-out recordings' outputs at each `Familiarity.shortness`. `trained` is the training truth."""
        raise NotImplementedError

    def typical_scores(self, scores: np.ndarray, truth: np.ndarray, trained: Tensor) -> Calibration:
        """What prediction needs to know of the calibrated scores of held-out audio."""
        return {}

    def apply_calibration(self, calibration: Calibration) -> None:
        """Take those of the values that are the target's own."""


TARGETS: Registry[Target] = Registry("target", "emotion.targets")
