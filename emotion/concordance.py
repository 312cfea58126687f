"""The score of ratings. It needs no torch, so that comparing runs starts quickly."""

import numpy as np


def concordance(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Lin's CCC of each column: 2·cov / (var truth + var predicted + (mean truth − mean predicted)²).

    It is 0 where both are one constant.
    """
    covariance = ((truth - truth.mean(0)) * (predicted - predicted.mean(0))).mean(0)
    disagreement = truth.var(0) + predicted.var(0) + (truth.mean(0) - predicted.mean(0)) ** 2
    return 2 * covariance / np.where(disagreement > 0, disagreement, 1)
