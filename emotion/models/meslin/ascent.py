"""The training of the MESLiN paper: online gradient ascent on each class's diagonal mixture."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from emotion.errors import require
from emotion.models.base import ABSENT
from emotion.models.meslin.mixture import DiagonalMixture, log_gaussian

#: A step could otherwise carry a standard deviation through zero.
LEAST_DEVIATION = 1e-3


class Kernels(NamedTuple):
    """γ [classes, kernels], and μ and σ [classes, kernels, size]."""

    mixing: Tensor
    means: Tensor
    deviations: Tensor

    @classmethod
    def at_random(cls, classes: int, kernels: int, size: int, generator: torch.Generator) -> "Kernels":
        """Random weights that sum to one, means uniform in ±0.5, and variances of 1/kernels."""
        weights = torch.rand(classes, kernels, generator=generator, dtype=torch.float64)
        means = torch.rand(classes, kernels, size, generator=generator, dtype=torch.float64) - 0.5
        mixing = (weights / weights.sum(1, keepdim=True)).logit(eps=1e-9)
        return cls(mixing, means, torch.full_like(means, math.sqrt(1 / kernels)))

    def weights(self) -> Tensor:
        """cᵢ = ς(γᵢ) / Σⱼ ς(γⱼ), with the sigmoid ς (equation 3)."""
        squashed = self.mixing.sigmoid()
        return squashed / squashed.sum(1, keepdim=True)

    def log_gradients(self, points: Tensor) -> tuple[Tensor, "Kernels"]:
        """log p and its gradients at one point a class, [classes, size]. Times p, they are equations 5 to 9.

        With the responsibility rᵢ = cᵢ·Kᵢ/p and u = (x − μᵢ)/σᵢ:
        ∂/∂γᵢ = (1 − ς(γᵢ))·(rᵢ − cᵢ),  ∂/∂μᵢ = rᵢ·u/σᵢ,  ∂/∂σᵢ = rᵢ·(u² − 1)/σᵢ.
        """
        weights = self.weights()
        whitened = (points[:, None] - self.means) / self.deviations
        scores = weights.log() + log_gaussian(whitened, self.deviations)
        responsibilities = scores.softmax(1)
        pull = responsibilities[..., None] / self.deviations
        mixing = (-self.mixing).sigmoid() * (responsibilities - weights)
        return scores.logsumexp(1), Kernels(mixing, pull * whitened, pull * (whitened.square() - 1))


def ascend(
    mixture: DiagonalMixture,
    points: Tensor,
    targets: Tensor,
    *,
    rates: tuple[float, float, float],
    on_logarithm: bool,
    epochs: int,
    seed: int,
) -> Iterator[dict[str, float]]:
    """Fit the mixture one point at a time, in a new random order every epoch. `rates` are those of γ, μ and σ.

    An epoch repeats the points of the smaller classes, so that all take equally many steps: a class that had climbed
    further would win every decision. The steps are tiny and follow one another, so they run in float64 on the CPU.
    """
    generator = torch.Generator().manual_seed(seed)
    classes, count, size = mixture.means.shape
    kernels = Kernels.at_random(classes, count, size, generator)
    counts = targets.bincount(minlength=classes)
    absent = counts == 0
    steps = torch.arange(int(counts.max()))[:, None]
    # Where each class's point for each step lies once the points are sorted by class. An absent class takes any point.
    positions = (counts.cumsum(0) - counts + steps % counts.clamp(min=1)) % len(points)
    for _ in range(epochs):
        shuffled = torch.randperm(len(points), generator=generator)
        by_class = shuffled[targets[shuffled].argsort(stable=True)]
        total = torch.zeros(classes, dtype=torch.float64)
        for chosen in by_class[positions]:
            log_likelihood, gradients = kernels.log_gradients(points[chosen])
            factor = (torch.ones_like(log_likelihood) if on_logarithm else log_likelihood.exp())[:, None]
            kernels.mixing.addcmul_(gradients.mixing, factor, value=rates[0])
            kernels.means.addcmul_(gradients.means, factor[..., None], value=rates[1])
            kernels.deviations.addcmul_(gradients.deviations, factor[..., None], value=rates[2])
            kernels.deviations.clamp_(min=LEAST_DEVIATION)
            total += log_likelihood

        mixture.log_weights.copy_(kernels.weights().log().clamp(min=ABSENT).masked_fill(absent[:, None], ABSENT))
        mixture.means.copy_(kernels.means)
        mixture.deviations.copy_(kernels.deviations)
        require(
            all(buffer.isfinite().all() for buffer in mixture.buffers()),
            "The gradient ascent diverged. Lower model.mean_rate and model.deviation_rate, "
            "or set model.objective=log_likelihood.",
        )
        yield {"log_likelihood": float(total[~absent].mean()) / len(steps)}
