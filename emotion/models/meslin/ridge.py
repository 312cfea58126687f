"""The head for ratings: ridge regression, by the mixture's own factorisation."""

import torch
from torch import Tensor, nn

from emotion.errors import require_range
from emotion.kernels.precision import without_autocast
from emotion.models.meslin.scatter import Scatter
from emotion.models.meslin.standardising import Standardising
from emotion.models.size import require_weights

MOST_SHRINKAGE = 0.85


class Ridge(Standardising):
    """y = W·z + b for the standardised point z, with W = (1 − λ)·cov(y, z)·((1 − λ)·cov(z) + λ·I)⁻¹.

    By default λ = min(2d / (2d + n), 0.85) for n utterances of d numbers: a prior whose weight the data outgrow.
    """

    def __init__(self, size: int, outputs: int, shrinkage: float | None) -> None:
        super().__init__(size)
        require_weights(outputs * (size + 1), "That regression")
        require_range("model.shrinkage", MOST_SHRINKAGE if shrinkage is None else shrinkage, 1e-6, 1)
        self.shrinkage = shrinkage
        self.directions = nn.Parameter(torch.zeros(outputs, size), requires_grad=False)
        self.biases = nn.Parameter(torch.zeros(outputs), requires_grad=False)

    def forward(self, points: Tensor) -> Tensor:
        with without_autocast(points.device):
            return nn.functional.linear((points - self.centre) / self.spread, self.directions, self.biases)

    def fit(self, points: Tensor, wanted: Tensor, weights: Tensor | None, groups: Tensor | None) -> None:
        """Solve for the weights, overwriting the points. `weights` and `groups` are those of `Mixture.fit`."""
        standard, weights = self._prepared(points, weights, groups, overwrite=True)
        utterances, size = len(standard) if groups is None else len(groups.unique()), standard.shape[1]
        shrinkage = self.shrinkage or min(2 * size / (2 * size + utterances), MOST_SHRINKAGE)
        with without_autocast(standard.device):
            wanted = wanted.to(standard)
            mean_point, mean = weights @ standard / len(standard), weights @ wanted / len(standard)
            directions = Scatter(standard.sub_(mean_point), shrinkage, weights).regress(wanted - mean)
            self.directions.copy_(directions)
            self.biases.copy_(mean - directions @ mean_point.double())
