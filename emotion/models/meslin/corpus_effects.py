"""Keeps what tells corpora apart from being learned as what tells classes or ratings apart."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot


def equal_weights(corpora: Tensor, weights: Tensor | None) -> Tensor:
    """Weights under which each corpus adds up to the same."""
    weights = torch.ones(len(corpora)) if weights is None else weights
    return weights / corpora.bincount(weights)[corpora]


def remove_confounding(codes: Tensor, design: Tensor, corpora: Tensor, weights: Tensor) -> None:
    """In place, from the additive model codes ≈ G·A + C·E with the design G and the corpora's indicators C.

    Each code loses the part of C·E that G predicts. The classes' means are then their effects A alone, and the
    corpora's differences stay in the covariance, so that the scores ignore them.
    """
    roots = weights.sqrt().double()[:, None]
    design, indicators = design.double(), one_hot(corpora.unique(return_inverse=True)[1]).double()
    both = torch.linalg.pinv(torch.cat([design, indicators], dim=1) * roots, rtol=1e-6) * roots.T
    predicted = design @ (torch.linalg.pinv(design * roots, rtol=1e-6) @ (indicators * roots))
    effects = both[design.shape[1] :].to(codes) @ codes
    codes.addmm_((predicted - weights.double() @ indicators / weights.sum()).to(codes), effects, alpha=-1)
