"""How far audio lies from what a model learned from, and how much that flattens its probabilities."""

import math

import torch
from torch import Tensor, nn

from emotion.kernels.precision import without_autocast

#: The numbers of a model's summary that are compared. More tell no better what is new.
COLUMNS = 256
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
SHRINKAGE = 0.3
#: In deviations of held-out audio: where audio becomes unfamiliar, and what each adds to the log of the temperature.
UNFAMILIAR, FLATTENING = 2.0, 0.55
#: Less than this share of the typical length is too little to judge.
TOO_LITTLE = 0.25


class Familiarity(nn.Module):
    """For a summary x of so many seconds, with s = max(0, log(typical_seconds / seconds)) and W the whitening:

        novelty = (log mean((W·(x − centre))²) − usual − growth·s) / deviation
        log flattening = 0.55·max(0, novelty) + shortness·s + max(0, s − log 4)

    The summary of a short clip is noisy and so lies far out, which `growth` allows for. `usual`, `growth`, `deviation`
    and `shortness` are fitted on held-out speakers. Until then `usual` is infinite, and only the last term acts.
    """

    centre: Tensor
    whitening: Tensor
    typical_seconds: Tensor
    usual: Tensor
    growth: Tensor
    deviation: Tensor
    shortness: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(COLUMNS))
        self.register_buffer("whitening", torch.zeros(COLUMNS, COLUMNS))
        unfitted = {"typical_seconds": 1.2, "usual": math.inf, "growth": 0.0, "deviation": 1.0, "shortness": 0.0}
        for name, value in unfitted.items():
            self.register_buffer(name, torch.tensor(value))

    def learn(self, samples: Tensor, seconds: Tensor) -> None:
        """From `sampled` summaries of training audio, and the lengths of the training clips."""
        centre, variance = samples.double().mean(0), samples.double().var(0, correction=0)
        spread = variance.clamp(min=1e-6 * variance.mean() + 1e-12).sqrt()
        standard = (samples - centre) / spread
        covariance = (standard.T @ standard / len(standard)).lerp(torch.eye(COLUMNS).to(standard), SHRINKAGE)
        self.centre.copy_(centre)
        self.whitening.copy_(torch.linalg.cholesky(covariance).inverse() / spread)
        self.typical_seconds.copy_(seconds.median())

    def distances(self, samples: Tensor) -> Tensor:
        """The logarithm of each `sampled` summary's squared Mahalanobis distance, for each column."""
        with without_autocast(samples.device):
            return ((samples - self.centre) @ self.whitening.T).square().mean(1).clamp(1e-10, 1e30).log()

    def shortfalls(self, seconds: Tensor) -> Tensor:
        return (self.typical_seconds / seconds).log().clamp(min=0)

    def forward(self, distances: Tensor, seconds: Tensor) -> tuple[Tensor, Tensor]:
        """Each clip's factor on the temperature, and whether it is familiar: 1, 0, or NaN for not known."""
        shortfalls = self.shortfalls(seconds)
        novelty = (distances - self.usual - self.growth * shortfalls) / self.deviation
        lack = (shortfalls + math.log(TOO_LITTLE)).clamp(min=0)
        flattening = (FLATTENING * novelty.clamp(0, 100) + self.shortness * shortfalls + lack).exp()
        familiar = torch.where(self.usual < math.inf, (novelty < UNFAMILIAR).float(), math.nan)
        return flattening, torch.where(lack > 0, 0.0, familiar)


def sampled(summaries: Tensor) -> Tensor:
    """[batch, size] -> [batch, COLUMNS], spread evenly without falling in step with any pattern of the columns."""
    positions = torch.arange(COLUMNS, dtype=torch.float64) * GOLDEN_RATIO % 1
    return summaries[:, (positions.to(summaries.device, non_blocking=True) * summaries.shape[1]).long()].float()
