"""What a recogniser says about a recording, and about each stretch of one."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

#: The correlation between the errors that a model makes on two pieces of one recording.
SHARED_ERROR = 0.4


class Judgements(NamedTuple):
    """What a pipeline says about some pieces of audio, or about the recordings that they make up."""

    #: [count, classes]: calibrated log probabilities, up to a constant. For regression, the ratings.
    logits: np.ndarray
    #: 1, 0, or NaN for not known.
    familiar: np.ndarray
    seconds: np.ndarray

    def combined(self, owners: np.ndarray, regression: bool = False) -> "Judgements":
        """One row for each recording, from its pieces: the mean of their logits over time, times n / (1 + (n − 1)·ρ).

        That factor is what n pieces are worth, where n = (Σ seconds)² / Σ seconds² and ρ is their shared error.
        Ratings are only averaged.
        """
        seconds = np.bincount(owners, self.seconds)
        weights = self.seconds / seconds[owners]
        count = 1 / np.bincount(owners, weights**2)
        means = np.stack([np.bincount(owners, weights * column) for column in self.logits.T], axis=1)
        worth = np.ones_like(count) if regression else count / (1 + (count - 1) * SHARED_ERROR)
        familiar = np.bincount(owners, weights * np.nan_to_num(self.familiar)) >= 0.5
        unknown = np.bincount(owners, weights * np.isnan(self.familiar)) >= 0.5
        return Judgements(means * worth[:, None], np.where(unknown, np.nan, familiar), seconds)

    @property
    def probabilities(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            odds = np.exp(self.logits - self.logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    @property
    def flags(self) -> list[bool | None]:
        return [None if np.isnan(value) else bool(value) for value in self.familiar]


@dataclass(frozen=True)
class Prediction:
    #: The most probable class, or None where there is no speech.
    label: str | None
    #: Empty where there is no speech.
    probabilities: dict[str, float]
    #: False where the audio is unlike what the model learned from. None with no speech, or if the model cannot tell.
    familiar: bool | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Span(Prediction):
    """The prediction for the time from `start` to `end` seconds."""

    start: float
    end: float


def most_probable(probabilities: dict[str, float]) -> str | None:
    return max(probabilities, key=probabilities.__getitem__, default=None)


def merged(spans: Iterable[Span]) -> Iterator[Span]:
    """Each run of spans with one label, and familiar alike, as a single span."""
    for (label, familiar), group in itertools.groupby(spans, key=lambda span: (span.label, span.familiar)):
        run = list(group)
        yield Span(label, mean_probabilities(run), run[0].start, run[-1].end, familiar=familiar)


def mean_probabilities(spans: Iterable[Span]) -> dict[str, float]:
    """Over the time that holds speech."""
    spoken = [span for span in spans if span.label is not None]
    seconds = [span.end - span.start for span in spoken]
    return {
        label: float(np.average([span.probabilities[label] for span in spoken], weights=seconds))
        for label in (spoken[0].probabilities if spoken else ())
    }
