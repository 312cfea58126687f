"""Turns overconfident scores into probabilities that mean what they say."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy

from emotion.inference.answers import Judgements
from emotion.pipeline.familiarity import Familiarity
from emotion.pipeline.pipeline import Pipeline

#: From votes that differ in their second decimal to log densities in thousands of dimensions.
TEMPERATURES = (1e-2, 1e6)
#: The values of `Familiarity.shortness` that are tried.
SHORTNESS = (0.3, 0.5, 0.7, 0.9)
#: The bounds on `Familiarity.growth`.
GROWTH = (0.0, 1.5)
#: Distances that agree more closely than this, in their logarithm, come from too few held-out clips.
LEAST_DEVIATION = 0.1

#: A factor on the temperature, and the values of the `Familiarity` buffers that are fitted on held-out speakers.
Calibration = Mapping[str, float]


class Evidence(NamedTuple):
    """What a pipeline makes of each piece of some recordings. An augmented copy is a recording of its own."""

    #: [pieces, classes], divided by the pipeline's temperature.
    scores: np.ndarray
    distances: np.ndarray
    seconds: np.ndarray
    recordings: np.ndarray
    utterances: np.ndarray
    #: 0 for the audio as it is.
    copies: np.ndarray
    targets: np.ndarray

    @classmethod
    def joined(cls, batches: Sequence["Evidence"]) -> "Evidence":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def by_recording(self, column: np.ndarray) -> np.ndarray:
        """A value of each piece, once for each recording."""
        return column[np.unique(self.recordings, return_index=True)[1]]

    def judged(self, familiarity: Familiarity) -> Judgements:
        """Each recording's answer, in the order of their numbers, as `Pipeline.judge` and `Recognizer` give it."""
        inputs = (torch.from_numpy(column).to(familiarity.usual.device) for column in self[:3])
        logits, familiar = (each.cpu().numpy() for each in familiarity(*inputs))
        pieces = Judgements(logits, familiar, self.seconds.astype(float))
        return pieces.combined(np.unique(self.recordings, return_inverse=True)[1])


def calibrate(held_out: Evidence, familiarity: Familiarity, trained: Tensor) -> Calibration:
    """From the evidence on held-out speakers and their copies."""
    familiarity, distances = deepcopy(familiarity).cpu(), held_out.distances
    shortfalls = familiarity.shortfalls(torch.from_numpy(held_out.seconds)).numpy()
    slope = np.cov(shortfalls, distances, bias=True)[0, 1] / max(shortfalls.var(), 1e-6)
    growth = float(np.clip(slope, *GROWTH))
    residuals = distances - growth * shortfalls
    novelty = {
        "usual": float(residuals.mean()),
        "growth": growth,
        "deviation": max(float(residuals.std()), LEAST_DEVIATION),
    }
    targets, is_copy = (
        torch.from_numpy(held_out.by_recording(each)) for each in (held_out.targets, held_out.copies > 0)
    )

    def fitted(shortness: float) -> tuple[float, Calibration]:
        _fill(familiarity, tried := novelty | {"shortness": shortness})
        temperature, loss = fit_temperature(
            torch.from_numpy(held_out.judged(familiarity).logits), targets, trained, is_copy
        )
        return loss, tried | {"temperature": temperature}

    return min(map(fitted, SHORTNESS), key=lambda outcome: outcome[0])[1]


def apply_calibration(pipeline: Pipeline, calibration: Calibration) -> None:
    pipeline.temperature.mul_(calibration.get("temperature", 1))
    _fill(pipeline.familiarity, calibration)


def _fill(familiarity: Familiarity, calibration: Calibration) -> None:
    for name in calibration.keys() - {"temperature"}:
        familiarity.get_buffer(name).fill_(calibration[name])


def fit_temperature(scores: Tensor, targets: Tensor, trained: Tensor, is_copy: Tensor) -> tuple[float, float]:
    """The T under which softmax(scores / T) best explains held-out targets of the trained classes, and its loss.

    As by Laplace's rule of succession, 1 / (n + 2) of each target goes to its strongest rival, so that a small
    validation set with no mistake in it does not drive T to zero. n counts the originals, and their copies together
    weigh as much as they do.
    """
    known = torch.isin(targets, trained)
    if not known.any() or len(trained) < 2:
        return 1.0, 0.0
    scores, targets = scores[known][:, trained].double(), torch.searchsorted(trained, targets[known])
    rivals = scores.scatter(1, targets[:, None], -math.inf).argmax(1)
    copies = is_copy[known]
    shares = 1 / torch.where(copies, copies.sum(), (~copies).sum()).double()
    doubt, shares = 1 / (int((~copies).sum()) + 2), shares / shares.sum()

    def loss(log_temperature: float) -> float:
        logits = scores / math.exp(log_temperature)
        right, wrong = (cross_entropy(logits, classes, reduction="none") @ shares for classes in (targets, rivals))
        return ((1 - doubt) * right + doubt * wrong).item()

    best = minimize_scalar(loss, bounds=tuple(map(math.log, TEMPERATURES)), method="bounded")
    return math.exp(best.x), best.fun
