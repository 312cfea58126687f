"""Turns overconfident scores into probabilities that mean what they say."""

import math

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy

#: From votes that differ in their second decimal to log densities in thousands of dimensions.
TEMPERATURES = (1e-2, 1e6)


def fit_temperature(scores: Tensor, targets: Tensor, trained: Tensor) -> float:
    """The T under which softmax(scores / T) best explains held-out targets, over the classes that were trained.

    As by Laplace's rule of succession, 1 / (n + 2) of each target goes to its strongest rival, so that a small
    validation set with no mistake in it does not drive T to zero.
    """
    known = torch.isin(targets, trained)
    if not known.any() or len(trained) < 2:
        return 1.0
    scores, targets = scores[known][:, trained].double(), torch.searchsorted(trained, targets[known])
    rivals = scores.scatter(1, targets[:, None], -math.inf).argmax(1)
    doubt = 1 / (len(targets) + 2)

    def loss(log_temperature: float) -> float:
        logits = scores / math.exp(log_temperature)
        return ((1 - doubt) * cross_entropy(logits, targets) + doubt * cross_entropy(logits, rivals)).item()

    return math.exp(minimize_scalar(loss, bounds=tuple(map(math.log, TEMPERATURES)), method="bounded").x)


def score_spread(scores: Tensor) -> float:
    """The median over utterances of the deviation between their scores [utterances, classes], or 1 if there is none."""
    return float(scores.double().std(1, correction=0).median()) or 1.0
