"""A mixture of Gaussian kernels for each class, in the log domain, fitted by expectation maximisation (EM)."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from emotion.errors import require_range
from emotion.kernels.precision import without_autocast
from emotion.models.base import ABSENT
from emotion.models.meslin.scatter import Scatter, solve_by_iteration, suits_iteration
from emotion.models.meslin.standardising import ROWS, Standardising
from emotion.models.size import require_weights

#: EM stops when a smaller share of the responsibility than this moves between kernels.
SETTLED = 1e-4
LOG_2PI = math.log(2 * math.pi)

#: Sets the kernels from responsibilities [points, classes, kernels], and returns the points' mean log|Σ| if known.
Maximiser = Callable[[Tensor], Tensor | None]


class Mixture(Standardising):
    """p(x | class) = Σₖ cₖ·N(z; μₖ, Σₖ) / ∏ spread, where z = (x − centre) / spread is the standardised point.

    Each covariance is shrunk toward the identity: Σ = (1 − shrinkage)·S + shrinkage·I for the points' own S.
    """

    log_weights: Tensor

    def __init__(self, size: int, classes: int = 1, kernels: int = 1, shrinkage: float = 0.6) -> None:
        super().__init__(size)
        require_range("model.kernels", kernels, 1, 256)
        require_range("model.shrinkage", shrinkage, 1e-6, 1)
        self.shrinkage = shrinkage
        require_weights(classes * kernels * (size + 1), "That mixture")
        self.register_buffer("log_weights", torch.zeros(classes, kernels))

    def forward(self, points: Tensor) -> Tensor:
        """[batch, size] -> log p(x | class) [batch, classes]."""
        return self.kernel_scores(points).logsumexp(-1)

    def responsibilities(self, points: Tensor) -> Tensor:
        """[batch, size] -> p(kernel | x, class) [batch, classes, kernels]."""
        return self.kernel_scores(points).softmax(-1)

    def kernel_scores(self, points: Tensor) -> Tensor:
        """[batch, size] -> log p(x, kernel | class) [batch, classes, kernels]."""
        with without_autocast(points.device):
            return self.log_weights + self._log_kernels((points - self.centre) / self.spread)

    def fit(
        self,
        points: Tensor,
        targets: Tensor | None = None,
        weights: Tensor | None = None,
        groups: Tensor | None = None,
        *,
        epochs: int = 100,
        seed: int = 0,
        shares: Tensor | None = None,
        overwrite: bool = False,
    ) -> Iterator[dict[str, float]]:
        """Run EM from a k-means start, yielding a lower bound on the mean log-likelihood after each iteration.

        With `overwrite`, it works on the points in place and holds no copy. Without targets, all are of class 0.
        A point of twice the weight counts as two do in the means and covariances. `groups` numbers, in rising
        order, the points that are versions of one another: see `standardising.py`. With `shares` [points, classes], a
        point belongs to each class in part.
        """
        standard, weights = self._prepared(points, weights, groups, overwrite)
        device, (classes, kernels) = standard.device, self.log_weights.shape
        targets = (torch.zeros(len(standard), dtype=torch.long) if targets is None else targets).to(device)
        shares = nn.functional.one_hot(targets, classes) if shares is None else shares.to(device)
        membership = (shares * weights[:, None])[..., None]

        maximise = self._maximiser(standard, weights)
        responsibilities = _k_means(standard, targets, kernels, seed)
        for _ in range(epochs):
            with without_autocast(device):
                metrics = self._maximisation(maximise, membership * responsibilities[:, None])
                previous = responsibilities
                if kernels > 1:
                    responsibilities = self._expectation(standard, targets)
            yield metrics
            if (responsibilities - previous).abs().sum(1).mean() / 2 < SETTLED:
                return

    def _maximisation(self, maximise: Maximiser, responsibilities: Tensor) -> dict[str, float]:
        totals = responsibilities.sum(0)
        weights = totals / totals.sum(1, keepdim=True).clamp(min=1)
        self.log_weights.copy_(weights.log().masked_fill(totals < 1e-6, ABSENT))
        if (log_determinant := maximise(responsibilities)) is None:
            return {}
        log_determinant += 2 * self.spread.log().sum().item()
        entropy = -responsibilities.xlogy(responsibilities / responsibilities.sum((1, 2), keepdim=True)).sum()
        mixing = (totals.xlogy(weights).sum() + entropy) / len(responsibilities)
        return {"log_likelihood_bound": float(mixing - (log_determinant + len(self.centre) * (1 + LOG_2PI)) / 2)}

    def _expectation(self, standard: Tensor, targets: Tensor) -> Tensor:
        device = self.centre.device
        scores = [
            self.log_weights[own] + self._own_log_kernels(rows.to(device), own)
            for rows, own in zip(standard.split(ROWS), targets.to(device).split(ROWS), strict=True)
        ]
        return torch.cat(scores).softmax(-1).to(standard.device)

    def _maximiser(self, standard: Tensor, weights: Tensor) -> Maximiser:
        raise NotImplementedError

    def _log_kernels(self, standard: Tensor) -> Tensor:
        """[batch, classes, kernels], the logarithm of each kernel's density over the points' own units."""
        raise NotImplementedError

    def _own_log_kernels(self, standard: Tensor, targets: Tensor) -> Tensor:
        """[batch, kernels], for each point's own class."""
        return self._log_kernels(standard)[torch.arange(len(targets)), targets]


class SharedMixture(Mixture):
    """A mixture whose kernels share one full covariance. With one kernel a class, this is regularised LDA.

    It keeps only Σ⁻¹μ and −½·μᵀΣ⁻¹μ for each kernel, so its scores lack a term that depends on the point alone and
    cancels from posteriors and responsibilities. `SharedDensity` has that term.
    """

    def __init__(self, size: int, classes: int = 1, kernels: int = 1, shrinkage: float = 0.6) -> None:
        super().__init__(size, classes, kernels, shrinkage)
        # Fine-tuning goes on from the fitted values by gradients.
        self.directions = nn.Parameter(torch.zeros(classes * kernels, size), requires_grad=False)
        self.biases = nn.Parameter(torch.zeros(classes * kernels), requires_grad=False)

    def _maximiser(self, standard: Tensor, weights: Tensor) -> Maximiser:
        # One kernel a class takes one step of EM, which does not repay a large factorisation.
        if self.log_weights.shape[1] == 1 and suits_iteration(standard, self.shrinkage):
            return lambda shares: self._keep(*solve_by_iteration(standard, self.shrinkage, shares.flatten(1)))
        return partial(self._maximise, Scatter(standard, self.shrinkage, weights))

    def _maximise(self, scatter: Scatter, responsibilities: Tensor) -> Tensor:
        means, directions, log_determinant = scatter.solve(responsibilities.flatten(1))
        self._keep(means, directions)
        return log_determinant

    def _keep(self, means: Tensor, directions: Tensor) -> None:
        self.directions.copy_(directions)
        self.biases.copy_(-(means * directions).sum(1) / 2)

    def _log_kernels(self, standard: Tensor) -> Tensor:
        return nn.functional.linear(standard, self.directions, self.biases).unflatten(1, self.log_weights.shape)


class SharedDensity(SharedMixture):
    """A `SharedMixture` whose scores are true log densities. It keeps a [size, size] matrix, so is for small sizes."""

    whitening: Tensor

    def __init__(self, size: int, classes: int = 1, kernels: int = 1, shrinkage: float = 0.6) -> None:
        super().__init__(size, classes, kernels, shrinkage)
        self.register_buffer("whitening", torch.eye(size))

    def _maximiser(self, standard: Tensor, weights: Tensor) -> Maximiser:
        return partial(self._maximise, Scatter(standard, self.shrinkage, weights))

    def _maximise(self, scatter: Scatter, responsibilities: Tensor) -> Tensor:
        points, shares = scatter.points.double(), responsibilities.flatten(1).double()
        sums = shares.T @ points
        within = (points.T * shares.sum(1) @ points - sums.T / shares.sum(0).clamp(min=1e-10) @ sums) / len(points)
        covariance = within.lerp(torch.eye(len(within)).to(within), self.shrinkage)
        self.whitening.copy_(torch.linalg.cholesky(covariance).inverse())
        return super()._maximise(scatter, responsibilities)

    def _log_kernels(self, standard: Tensor) -> Tensor:
        common = log_gaussian(standard @ self.whitening.T, self.spread / self.whitening.diagonal())
        return super()._log_kernels(standard) + common[:, None, None]


class DiagonalMixture(Mixture):
    """A mixture in which each kernel has its own diagonal covariance. Its scores are true log densities.

    It also scores [batch, classes, size], where every class has its own view of a point.
    """

    means: Tensor
    deviations: Tensor

    def __init__(self, size: int, classes: int = 1, kernels: int = 1, shrinkage: float = 0.6) -> None:
        super().__init__(size, classes, kernels, shrinkage)
        self.register_buffer("means", torch.zeros(classes, kernels, size))
        self.register_buffer("deviations", torch.ones(classes, kernels, size))

    def _maximiser(self, standard: Tensor, weights: Tensor) -> Maximiser:
        return partial(self._maximise, standard)

    def _maximise(self, standard: Tensor, responsibilities: Tensor) -> Tensor:
        shares = responsibilities.flatten(1).double()
        totals = shares.sum(0)
        means, squares = shares.new_zeros(2, len(totals), standard.shape[1])
        for rows, averaging in zip(standard.split(ROWS), (shares / totals.clamp(min=1e-10)).split(ROWS), strict=True):
            rows = rows.double()
            means.addmm_(averaging.T, rows)
            squares.addmm_(averaging.T, rows.square())
        variances = (1 - self.shrinkage) * (squares - means.square()) + self.shrinkage
        self.means.copy_(means.view_as(self.means))
        self.deviations.copy_(variances.sqrt().view_as(self.deviations))
        return totals @ variances.log().sum(1) / len(standard)

    def _log_kernels(self, standard: Tensor) -> Tensor:
        classes = len(self.means)
        views = (standard[:, None] if standard.dim() == 2 else standard).expand(-1, classes, -1)
        return torch.stack([self._own_log_kernels(views[:, target], target) for target in range(classes)], dim=1)

    def _own_log_kernels(self, standard: Tensor, targets: Tensor | int) -> Tensor:
        deviations = self.deviations[targets]
        return log_gaussian((standard[:, None] - self.means[targets]) / deviations, deviations * self.spread)


def log_gaussian(whitened: Tensor, deviations: Tensor) -> Tensor:
    """log ∏ N(x; μ, σ) over the last dimension, from (x − μ)/σ and σ."""
    return -(whitened.square().sum(-1) + whitened.shape[-1] * LOG_2PI) / 2 - deviations.log().sum(-1)


def _k_means(points: Tensor, targets: Tensor, kernels: int, seed: int) -> Tensor:
    """Responsibilities [points, kernels] of 0 or 1, from k-means within each class."""
    if kernels == 1:
        return points.new_ones(len(points), 1)

    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    nearest = torch.zeros_like(targets)
    for target in targets.unique():
        members = points[targets == target].cpu().numpy()
        # With fewer distinct points than kernels, the spare kernels stay empty.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            groups = KMeans(min(kernels, len(members)), n_init=1, random_state=seed % 2**32).fit_predict(members)
        nearest[targets == target] = torch.from_numpy(groups).to(nearest)
    return nn.functional.one_hot(nearest, kernels).float()
