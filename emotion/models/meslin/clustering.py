"""One mixture over all utterances, whose kernels are the clusters."""

from collections import deque

import torch
from sklearn.decomposition import PCA
from torch import Tensor

from emotion.models.meslin.mixture import SharedDensity

RESTARTS = 10
HELD_OUT_FOLDS = 5
SHRINKAGE = 0.2
#: EM runs on a sample of this many points at most, and all points are then assigned.
MOST_POINTS = 10_000
#: The mean of fewer utterances says more about them than about their speaker.
FEWEST_FOR_A_MEAN = 3


class ComponentMixture(SharedDensity):
    """A mixture over principal components. They share one spread, so that minor components stay minor."""

    def _spread(self, variance: Tensor) -> Tensor:
        return super()._spread(variance.mean().expand_as(variance))


def remove_speaker_means(embeddings: Tensor, speakers: Tensor) -> None:
    """Subtract each speaker's mean in place. A speaker with too few utterances loses the mean of all."""
    embeddings -= embeddings.mean(0)
    for rows in speakers.argsort().split(speakers.bincount().tolist()):
        if len(rows) >= FEWEST_FOR_A_MEAN:
            embeddings[rows] -= embeddings[rows].mean(0)


def principal_components(embeddings: Tensor, count: int, seed: int) -> Tensor:
    """The leading principal components of the embeddings, which are standardised in place."""
    embeddings -= embeddings.mean(0)
    spread = torch.linalg.vector_norm(embeddings, dim=0)
    embeddings /= spread.clamp(min=1e-3 * spread.mean().item() + 1e-12)
    pca = PCA(min(count, *embeddings.shape), copy=False, svd_solver="randomized", random_state=seed % 2**32)
    return torch.from_numpy(pca.fit_transform(embeddings.numpy()))


def fit_mixture(points: Tensor, kernels: int, seed: int, restarts: int = RESTARTS) -> ComponentMixture:
    """The likeliest of several runs of EM."""
    points = points[_shuffled(len(points), seed)[:MOST_POINTS]]
    mixtures = [ComponentMixture(points.shape[1], kernels=kernels, shrinkage=SHRINKAGE) for _ in range(restarts)]
    for restart, mixture in enumerate(mixtures):
        deque(mixture.fit(points, seed=seed * restarts + restart), maxlen=0)
    return max(mixtures, key=lambda mixture: mixture(points).mean().item())


def held_out_likelihoods(points: Tensor, speakers: Tensor, most_kernels: int, seed: int) -> dict[int, float]:
    """For each number of kernels, the mean log-likelihood of held-out speakers or, with too few, of utterances."""
    count = int(speakers.max()) + 1
    units = speakers if count >= HELD_OUT_FOLDS else _shuffled(len(points), seed)
    masks = [units % HELD_OUT_FOLDS == fold for fold in range(min(HELD_OUT_FOLDS, len(points)))]
    fewest = min(int((~mask).sum()) for mask in masks)

    def likelihood(kernels: int) -> float:
        scores = [fit_mixture(points[~mask], kernels, seed, restarts=1)(points[mask]) for mask in masks]
        return torch.cat(scores).mean().item()

    return {kernels: likelihood(kernels) for kernels in range(1, min(most_kernels, fewest) + 1)}


def _shuffled(count: int, seed: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))
