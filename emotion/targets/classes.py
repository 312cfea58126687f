"""One label for each utterance, scored by the unweighted average recall (UAR)."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from emotion.data.label_checks import is_neutral
from emotion.data.manifest import Manifest
from emotion.models.recipe import Recipe
from emotion.targets.base import TARGETS, Calibration, Metrics, Target, Uncertainty

#: From votes that differ in their second decimal to log densities in thousands of dimensions.
TEMPERATURES = (1e-2, 1e6)
#: The values of `Familiarity.shortness` that are tried.
SHORTNESS = (0.3, 0.5, 0.7, 0.9)
#: The most by which the best logit of a clip that is too short may lead. It keeps every probability under 0.6.
LEAD_IF_TOO_SHORT = 0.4


@TARGETS.register("classes")
class Classes(Target):
    """Scores are log posteriors up to a constant, and the loss is the cross-entropy."""

    kind, score_name, answer_name, regression, fewest_names = "classes", "uar", "probabilities", False, 2
    weights: Tensor
    #: The mean scores of held-out neutral speech, with which a speaker's baseline is compared. 0 where not known.
    neutral_scores: Tensor

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        self.register_buffer("weights", torch.ones(len(names)), persistent=False)
        self.register_buffer("neutral_scores", torch.zeros(len(names)))

    @staticmethod
    def names_in(manifest: Manifest) -> list[str]:
        return manifest.labels

    def truth(self, manifest: Manifest) -> Tensor:
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(self.names)}
        return torch.tensor([numbers.get(utterance.label, -1) for utterance in manifest.utterances])

    def shares(self, manifest: Manifest) -> Tensor | None:
        if not any(len(set(utterance.votes)) > 1 for utterance in manifest.utterances):
            return None
        votes = (utterance.votes or (utterance.label,) for utterance in manifest.utterances)
        counts = torch.tensor([[own.count(name) for name in self.names] for own in votes])
        return counts / counts.sum(1, keepdim=True).clamp(min=1)

    def learn(self, truth: Tensor, recipe: Recipe) -> None:
        if recipe.priors == "equal":
            self.weights.copy_(1 / truth.bincount(minlength=len(self.names)).clamp(min=1))

    def design(self, truth: Tensor) -> Tensor:
        return one_hot(truth, len(self.names)).float()

    def losses(self, scores: Tensor, truth: Tensor, shares: Tensor | None, recipe: Recipe) -> tuple[Tensor, Tensor]:
        wanted = truth[:, None].expand(scores.shape[:2]) if shares is None else shares[..., None].expand_as(scores.mT)
        losses = cross_entropy(scores.mT, wanted, reduction="none", label_smoothing=recipe.label_smoothing)
        return losses, self.weights[truth]

    def initial_temperature(self, scores: Tensor, truth: Tensor) -> float:
        """The scores' spread. They shrink as the training set grows, but in this unit one calibration suits all."""
        return float(scores[:, truth.unique()].double().std(1, correction=0).median()) or 1.0

    def over_parts(self, scores: Tensor, owners: Tensor, clips: int) -> Tensor:
        """log Σ_parts softmax(scores): the mean of the parts' probabilities, up to a constant."""
        logits = scores.log_softmax(1)
        rows = owners[:, None].expand_as(logits)
        peaks = logits.new_zeros(clips, logits.shape[1]).scatter_reduce(0, rows, logits, "amax", include_self=False)
        return peaks + torch.zeros_like(peaks).index_add(0, owners, (logits - peaks[owners]).exp()).log()

    def outputs(self, scores: Tensor, uncertainty: Uncertainty) -> Tensor:
        best, second = scores.topk(2).values.unbind(1)
        for_shortness = uncertainty.too_short * (best - second) / LEAD_IF_TOO_SHORT
        return scores / torch.maximum(uncertainty.flattening, for_shortness)[:, None]

    def answers(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(1)

    def metrics(self, outputs: np.ndarray, truth: np.ndarray) -> Metrics:
        """The loss and the UAR, in which each class weighs the same."""
        weights = 1 / np.bincount(truth)[truth] / len(np.unique(truth))
        uar = float(weights @ (outputs.argmax(1) == truth))
        losses = cross_entropy(torch.from_numpy(outputs), torch.from_numpy(truth), reduction="none")
        return Metrics(float(weights @ losses.numpy()), uar, math.sqrt(max(0, uar * (1 - uar)) * weights @ weights))

    def calibration(
        self, outputs_at: Callable[[float], np.ndarray], truth: np.ndarray, is_copy: np.ndarray, trained: Tensor
    ) -> Calibration:
        known = torch.from_numpy(truth), trained.unique(), torch.from_numpy(is_copy)
        fits = {each: fit_temperature(torch.from_numpy(outputs_at(each)), *known) for each in SHORTNESS}
        shortness = min(fits, key=lambda each: fits[each][1])
        return {"shortness": shortness, "temperature": fits[shortness][0]}

    def typical_scores(self, scores: np.ndarray, truth: np.ndarray, trained: Tensor) -> Calibration:
        known = trained.unique().tolist()
        neutral = np.isin(truth, [number for number in known if is_neutral(self.names[number])])
        if not neutral.any():
            return {}
        means = scores[neutral][:, known].mean(0)
        return {
            f"neutral {self.names[number]}": mean
            for number, mean in zip(known, (means - means.mean()).tolist(), strict=True)
        }

    def apply_calibration(self, calibration: Calibration) -> None:
        scores = [calibration.get(f"neutral {name}", 0.0) for name in self.names]
        self.neutral_scores.copy_(torch.tensor(scores))


def fit_temperature(scores: Tensor, targets: Tensor, trained: Tensor, is_copy: Tensor) -> tuple[float, float]:
    """The T under which softmax(scores / T) best explains held-out targets of the trained classes, and its loss.

    As by Laplace's rule of succession, 1 / (n + 2) of each target goes to its strongest rival, so that a small
    validation set with no mistake in it does not drive T to zero. n counts the originals, and their copies together
    weigh as much as they do.
    """
    from scipy.optimize import minimize_scalar  # Prediction need not wait for it.

    known = torch.isin(targets, trained)
    if not known.any() or len(trained) < 2:
        return 1.0, 0.0
    scores, targets = scores[known][:, trained].double(), torch.searchsorted(trained, targets[known])
    rivals = scores.scatter(1, targets[:, None], -math.inf).argmax(1)
    copies = is_copy[known]
    shares = 1 / torch.where(copies, copies.sum(), (~copies).sum()).double()
    smoothing, shares = 1 / (int((~copies).sum()) + 2), shares / shares.sum()

    def loss(log_temperature: float) -> float:
        logits = scores / math.exp(log_temperature)
        right, wrong = (cross_entropy(logits, classes, reduction="none") @ shares for classes in (targets, rivals))
        return ((1 - smoothing) * right + smoothing * wrong).item()

    best = minimize_scalar(loss, bounds=tuple(map(math.log, TEMPERATURES)), method="bounded")
    return math.exp(best.x), best.fun
