"""Numbers for each utterance, such as arousal and valence, scored by the concordance correlation (CCC)."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from emotion.concordance import concordance
from emotion.data.manifest import Manifest
from emotion.models.recipe import Recipe
from emotion.targets.base import TARGETS, Calibration, Metrics, Target, Uncertainty

#: The bounds on a gain. Beyond them, a model that knows little would claim extreme ratings.
GAINS = (0.5, 2.0)


@TARGETS.register("ratings")
class Ratings(Target):
    """rating = centre + gain·spread·score, within the range of the training ratings. The loss is the squared error.

    A model that minimises that error keeps too close to the mean. The gain, fitted on held-out speakers, gives its
    ratings the spread of the true ones, which is where the CCC is highest.
    """

    kind, score_name, answer_name, regression, fewest_names = "ratings", "ccc", "ratings", True, 1
    centre: Tensor
    spread: Tensor
    lowest: Tensor
    highest: Tensor
    gain: Tensor

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        for name, value in {"centre": 0, "spread": 1, "lowest": -math.inf, "highest": math.inf, "gain": 1}.items():
            self.register_buffer(name, torch.full((len(names),), float(value)))

    @staticmethod
    def names_in(manifest: Manifest) -> list[str]:
        return list(manifest.ratings)

    def truth(self, manifest: Manifest) -> Tensor:
        rated = torch.tensor([[*utterance.ratings, math.nan] for utterance in manifest.utterances])
        return rated[:, [manifest.ratings.index(name) if name in manifest.ratings else -1 for name in self.names]]

    def learn(self, truth: Tensor, recipe: Recipe) -> None:
        spread = truth.std(0, correction=0)
        self.centre.copy_(truth.mean(0))
        self.spread.copy_(torch.where(spread > 0, spread, 1.0))
        self.lowest.copy_(truth.amin(0))
        self.highest.copy_(truth.amax(0))
        self.gain.fill_(1)

    def standardised(self, truth: Tensor) -> Tensor:
        return (truth - self.centre.to(truth)) / self.spread.to(truth)

    def design(self, truth: Tensor) -> Tensor:
        return torch.nn.functional.pad(self.standardised(truth), (1, 0), value=1.0)

    def losses(self, scores: Tensor, truth: Tensor, shares: Tensor | None, recipe: Recipe) -> tuple[Tensor, Tensor]:
        return (scores.float() - self.standardised(truth)[:, None]).square().mean(2), truth.new_ones(len(truth))

    def over_parts(self, scores: Tensor, owners: Tensor, clips: int) -> Tensor:
        return scores.new_zeros(clips, scores.shape[1]).index_add(0, owners, scores) / owners.bincount()[:, None]

    def outputs(self, scores: Tensor, uncertainty: Uncertainty) -> Tensor:
        return (self.centre + self.gain * self.spread * scores).maximum(self.lowest).minimum(self.highest)

    def answers(self, outputs: Tensor) -> Tensor:
        return outputs

    def metrics(self, outputs: np.ndarray, truth: np.ndarray) -> Metrics:
        """Means over the ratings. The error is that of a correlation."""
        loss = np.square((outputs - truth) / self.spread.numpy(force=True)).mean()
        score = float(concordance(truth, outputs).mean())
        return Metrics(float(loss), score, (1 - score**2) / math.sqrt(len(truth)))

    def calibration(
        self, outputs_at: Callable[[float], np.ndarray], truth: np.ndarray, is_copy: np.ndarray, trained: Tensor
    ) -> Calibration:
        centre = self.centre.numpy(force=True)
        wanted, found = (np.linalg.norm(each[~is_copy] - centre, axis=0) for each in (truth, outputs_at(0)))
        gains = np.divide(wanted, found, out=np.ones(len(centre)), where=found > 0).clip(*GAINS)
        return {f"gain {name}": gain for name, gain in zip(self.names, gains.tolist(), strict=True)}

    def apply_calibration(self, calibration: Calibration) -> None:
        self.gain.mul_(self.gain.new_tensor([calibration.get(f"gain {name}", 1) for name in self.names]))
