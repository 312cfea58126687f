"""Turns overconfident scores into probabilities that mean what they say."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy

from emotion.pipeline.familiarity import Familiarity
from emotion.training.scoring import Evidence

#: From votes that differ in their second decimal to log densities in thousands of dimensions.
TEMPERATURES = (1e-2, 1e6)
#: The values of `Familiarity.shortness` that are tried.
SHORTNESS = (0.3, 0.5, 0.7, 0.9)
#: The bounds on `Familiarity.growth`.
GROWTH = (0.0, 1.5)
#: Distances that agree more closely than this, in their logarithm, come from too few held-out clips.
LEAST_DEVIATION = 0.1

#: The temperature, and the values of the `Familiarity` buffers that are fitted on held-out speakers.
Calibration = Mapping[str, float]


def calibrate(held_out: Sequence[Evidence], familiarity: Familiarity, trained: Tensor) -> Calibration:
    """From the evidence on held-out speakers and their copies."""
    distances = torch.cat([each.distances for each in held_out]).numpy()
    shortfalls = familiarity.shortfalls(torch.cat([each.seconds for each in held_out])).numpy()
    slope = np.cov(shortfalls, distances, bias=True)[0, 1] / max(shortfalls.var(), 1e-6)
    growth = float(np.clip(slope, *GROWTH))
    residuals = distances - growth * shortfalls
    novelty = {
        "usual": float(residuals.mean()),
        "growth": growth,
        "deviation": max(float(residuals.std()), LEAST_DEVIATION),
    }
    targets = torch.from_numpy(np.concatenate([each.targets for each in held_out]))
    is_copy = torch.from_numpy(np.concatenate([each.is_copy for each in held_out]))

    def fitted(shortness: float) -> tuple[float, Calibration]:
        tried = calibrated(familiarity, novelty | {"shortness": shortness})
        logits = torch.from_numpy(np.concatenate([each.judged(tried, 1).logits for each in held_out]))
        temperature, loss = fit_temperature(logits, targets, trained, is_copy)
        return loss, novelty | {"shortness": shortness, "temperature": temperature}

    return min(map(fitted, SHORTNESS), key=lambda outcome: outcome[0])[1]


def calibrated(familiarity: Familiarity, calibration: Calibration) -> Familiarity:
    result = deepcopy(familiarity)
    for name in calibration.keys() - {"temperature"}:
        result.get_buffer(name).fill_(calibration[name])
    return result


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


def score_spread(scores: Tensor) -> float:
    """The median over utterances of the deviation between their scores [utterances, classes], or 1 if there is none."""
    return float(scores.double().std(1, correction=0).median()) or 1.0
