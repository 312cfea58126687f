"""Keeps what tells corpora apart from being learned as what tells classes or ratings apart."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot


def equal_weights(corpora: Tensor, weights: Tensor | None) -> Tensor:
    """Weights under which each corpus adds up to the same."""
    weights = torch.ones(len(corpora)) if weights is None else weights
    return weights / corpora.bincount(weights)[corpora]


def remove_confounding(embeddings: Tensor, design: Tensor, corpora: Tensor, weights: Tensor) -> None:
    """Remove corpus effects in place, by the model X ≈ G·A + C·E for the design G and the corpora's indicators C.

    Each embedding in X loses the part of C·E that G predicts. The classes' means are then their effects A alone, and
    the corpora's differences stay in the covariance, so that the scores ignore them.
    """
    roots = weights.sqrt().double()[:, None]
    design, indicators = design.double(), one_hot(corpora.unique(return_inverse=True)[1]).double()
    both = torch.linalg.pinv(torch.cat([design, indicators], dim=1) * roots, rtol=1e-6) * roots.T
    predicted = design @ (torch.linalg.pinv(design * roots, rtol=1e-6) @ (indicators * roots))
    effects = both[design.shape[1] :].to(embeddings) @ embeddings
    embeddings.addmm_((predicted - weights.double() @ indicators / weights.sum()).to(embeddings), effects, alpha=-1)
