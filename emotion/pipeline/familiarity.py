"""How far audio lies from what a model learned from, and how much that flattens its probabilities."""

import math

import torch
from torch import Tensor, nn

from emotion.kernels.precision import without_autocast
from emotion.targets.base import Uncertainty

#: The numbers of an embedding that are compared. More tell no better what is new.
COLUMNS = 224
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
SHRINKAGE = 0.3
#: The novelty from which answers flatten, and that from which they are unfamiliar.
ORDINARY, UNFAMILIAR = 0.5, 2.0
#: A clip is too short to judge if it is under both this share of the typical length and these seconds.
TOO_SHORT_SHARE, TOO_SHORT_SECONDS = 1 / 3, 0.6


class Familiarity(nn.Module):
    """Out-of-distribution detection by the Mahalanobis distance of an embedding from the training audio's.

    For an embedding x of so many seconds, with s = max(0, log(typical_seconds / seconds)) and W the whitening:

        novelty = (log mean((W·(x − centre) / spread)²) − usual − growth·s) / deviation
        logits = scores / (temperature·exp(max(0, novelty − 0.5) + shortness·s))

    A short clip's embedding is noisy and so lies far out, which `growth` allows for. `usual`, `growth`, `deviation`
    and `shortness` are fitted on held-out speakers. Until then `usual` is infinite, and only a clip that is too
    short to judge is flattened.
    """

    centre: Tensor
    spread: Tensor
    whitening: Tensor
    typical_seconds: Tensor
    usual: Tensor
    growth: Tensor
    deviation: Tensor
    shortness: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(COLUMNS))
        self.register_buffer("spread", torch.ones(COLUMNS))
        # Half precision is ample, and keeps the model file small.
        self.register_buffer("whitening", torch.zeros(COLUMNS, COLUMNS, dtype=torch.float16))
        unfitted = {"typical_seconds": 1.2, "usual": math.inf, "growth": 0.0, "deviation": 1.0, "shortness": 0.0}
        for name, value in unfitted.items():
            self.register_buffer(name, torch.tensor(value))

    def learn(self, samples: Tensor, seconds: Tensor) -> None:
        """Fit to `sampled` embeddings of training audio, and to the lengths of the training clips."""
        centre, variance = samples.double().mean(0), samples.double().var(0, correction=0)
        spread = variance.clamp(min=1e-6 * variance.mean() + 1e-12).sqrt()
        standard = (samples - centre) / spread
        covariance = (standard.T @ standard / len(standard)).lerp(torch.eye(COLUMNS).to(standard), SHRINKAGE)
        self.centre.copy_(centre)
        self.whitening.copy_(torch.linalg.cholesky(covariance).inverse())
        self.spread.copy_(spread)
        self.typical_seconds.copy_(seconds.median())

    def distances(self, samples: Tensor) -> Tensor:
        """The logarithm of each `sampled` embedding's squared Mahalanobis distance, divided by the columns."""
        with without_autocast(samples.device):
            whitened = (samples - self.centre) / self.spread @ self.whitening.T.float()
        return whitened.square().mean(1).clamp(1e-10, 1e30).log()

    def shortfalls(self, seconds: Tensor) -> Tensor:
        return (self.typical_seconds / seconds).log().clamp(min=0)

    def forward(self, distances: Tensor, seconds: Tensor) -> tuple[Uncertainty, Tensor]:
        """Each clip's uncertainty, and whether it is familiar: 1, 0, or NaN for not known."""
        shortfalls = self.shortfalls(seconds)
        novelty = (distances - self.usual - self.growth * shortfalls) / self.deviation
        flattening = ((novelty - ORDINARY).clamp(0, 50) + self.shortness * shortfalls).exp()
        familiar = torch.where(self.usual < math.inf, (novelty < UNFAMILIAR).float(), math.nan)

        too_short = seconds < (TOO_SHORT_SHARE * self.typical_seconds).clamp(max=TOO_SHORT_SECONDS)
        return Uncertainty(flattening, too_short), torch.where(too_short, 0.0, familiar)


def sampled(embeddings: Tensor) -> Tensor:
    """[batch, size] -> [batch, COLUMNS], spread evenly without falling in step with any pattern of the columns."""
    columns = torch.tensor([int(number * GOLDEN_RATIO % 1 * embeddings.shape[1]) for number in range(COLUMNS)])
    return embeddings.index_select(1, columns.to(embeddings.device, non_blocking=True)).float()
