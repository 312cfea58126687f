"""Predictions as arrays of logits, and how those of a recording's pieces are combined."""

from typing import NamedTuple

import numpy as np

#: The correlation between the errors that a model makes on two pieces of one recording.
SHARED_ERROR = 0.4


class RawPredictions(NamedTuple):
    """Predictions as arrays, with a row for each piece of audio or for each recording."""

    #: [count, classes]: calibrated log probabilities, up to a constant. For regression, the ratings.
    logits: np.ndarray
    #: 1, 0, or NaN for not known.
    familiar: np.ndarray
    seconds: np.ndarray

    def combined(self, owners: np.ndarray, regression: bool = False) -> "RawPredictions":
        """One row for each recording: the mean of its pieces' logits over time, times their `effective_count`."""
        seconds = np.bincount(owners, self.seconds)
        weights = self.seconds / seconds[owners]
        factors = effective_count(1 / np.bincount(owners, weights**2), regression)
        means = np.stack([np.bincount(owners, weights * column) for column in self.logits.T], axis=1)
        familiar = np.bincount(owners, weights * np.nan_to_num(self.familiar)) >= 0.5
        unknown = np.bincount(owners, weights * np.isnan(self.familiar)) >= 0.5
        return RawPredictions(means * factors[:, None], np.where(unknown, np.nan, familiar), seconds)

    @property
    def probabilities(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            odds = np.exp(self.logits - self.logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    @property
    def flags(self) -> list[bool | None]:
        return [None if np.isnan(value) else bool(value) for value in self.familiar]


def effective_count(count: np.ndarray, regression: bool) -> np.ndarray:
    """The number of independent pieces that n correlated ones equal: n / (1 + (n − 1)·ρ), where ρ is `SHARED_ERROR`.

    For unequal pieces, n = (Σ seconds)² / Σ seconds². Ratings are only averaged.
    """
    return np.ones_like(count) if regression else count / (1 + (count - 1) * SHARED_ERROR)
