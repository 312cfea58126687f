"""The standardisation of its input that the mixture and the ridge regression share."""

import torch
from torch import Tensor, nn

from emotion.errors import require

#: Points in one elementwise step: few enough for their temporaries to stay in the cache.
ROWS = 128
#: The default factor on the differences between versions of one point.
EMPHASIS = 1.8


class Standardising(nn.Module):
    """A head that sees z = (x − centre) / spread."""

    centre: Tensor
    spread: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.emphasis = EMPHASIS
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def _prepared(
        self, points: Tensor, weights: Tensor | None, groups: Tensor | None, overwrite: bool
    ) -> tuple[Tensor, Tensor]:
        """The standardised training points, and their weights with a mean of 1."""
        device = self.centre.device if self.centre.is_cuda else torch.device("cpu")  # Others may lack float64.
        standard = points.to(device, torch.float32, copy=not overwrite)
        weights = standard.new_ones(len(standard)) if weights is None else (weights / weights.mean()).to(standard)
        self._standardise(standard)
        if groups is not None:
            _spread_apart(standard, weights, groups.to(device), self.emphasis)
        return standard, weights

    def _standardise(self, points: Tensor) -> None:
        """Learn the centre and the spread, and apply them in place."""
        centre = points.mean(0)
        # A list of the chunks' sums would pin their freed temporaries in the heap, and double the memory.
        squares = torch.zeros_like(centre, dtype=torch.float64)
        for rows in points.split(ROWS):
            squares += rows.sub_(centre).square().sum(0)
        variance = (squares / len(points)).to(centre)
        require(variance.isfinite().all(), "The features hold values that are too large, infinite or not a number.")
        spread = self._spread(variance)
        points /= spread
        self.centre.copy_(centre)
        self.spread.copy_(spread)

    def _spread(self, variance: Tensor) -> Tensor:
        # The floor keeps the rounding noise of a constant dimension from being magnified.
        return variance.clamp(min=1e-6 * variance.mean() + 1e-12).sqrt()


def _spread_apart(points: Tensor, weights: Tensor, groups: Tensor, emphasis: float) -> None:
    """Widen each group in place: x ← m + emphasis·(x − m) for the weighted mean m of the point's group.

    The classes' means stay, and the covariance grows along what tells the versions apart, which the scores then ignore.
    """
    firsts = torch.arange(0, int(groups[-1]) + 1, ROWS // 4, device=groups.device)
    edges = torch.searchsorted(groups, firsts)[1:].tolist()
    for rows, own, members in zip(*(each.tensor_split(edges) for each in (points, weights, groups)), strict=True):
        shares = (members == members.unique()[:, None]) * own
        rows.addmm_(shares.sign().T, shares / shares.sum(1, keepdim=True) @ rows, beta=emphasis, alpha=1 - emphasis)
