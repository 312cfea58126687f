"""The results that a `Recognizer` returns: predictions, timed spans and explanations."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Prediction:
    #: The most probable class. None where there is no speech, and from a model of ratings.
    label: str | None
    #: Empty where there is no speech.
    probabilities: dict[str, float]
    #: False where the audio is unlike what the model learned from. None with no speech, or if the model cannot tell.
    familiar: bool | None = field(default=None, kw_only=True)

    @property
    def values(self) -> dict[str, float]:
        """The probabilities, or the ratings."""
        return self.probabilities

    @property
    def has_speech(self) -> bool:
        return bool(self.values)

    def between(self, start: float, end: float) -> "Span":
        return Span(**vars(self), start=start, end=end)


@dataclass(frozen=True)
class Span(Prediction):
    """The prediction for the time from `start` to `end` seconds."""

    start: float
    end: float


@dataclass(frozen=True)
class RatedPrediction(Prediction):
    """The answer of a model of ratings. It has no label and no probabilities."""

    #: By name. Empty where there is no speech.
    ratings: dict[str, float] = field(kw_only=True)

    @property
    def values(self) -> dict[str, float]:
        return self.ratings

    def between(self, start: float, end: float) -> "RatedSpan":
        return RatedSpan(**vars(self), start=start, end=end)


@dataclass(frozen=True)
class RatedSpan(RatedPrediction, Span):
    pass


@dataclass(frozen=True)
class Explanation:
    """A prediction divided among cues: intercept + Σ contributions is each class's logit, or each unclipped rating.

    Both are empty where there is no speech.
    """

    answer: Prediction
    #: What the average of the training audio would get.
    intercept: dict[str, float]
    #: By cue, and then by class or rating.
    cues: dict[str, dict[str, float]]

    @property
    def terms(self) -> list[dict[str, float]]:
        return [self.intercept, *self.cues.values()]


def most_probable(probabilities: dict[str, float]) -> str | None:
    return max(probabilities, key=probabilities.__getitem__, default=None)


def merged(spans: Iterable[Span]) -> Iterator[Span]:
    """Merge each run of spans that have one label or equal ratings, and the same `familiar`, into a single span."""

    def verdict(span: Span) -> object:
        return span.values if span.label is None else span.label, span.familiar

    for _, group in itertools.groupby(spans, key=verdict):
        run = list(group)
        yield replace(run[0], probabilities=mean_probabilities(run), end=run[-1].end)


def mean_probabilities(spans: Iterable[Span]) -> dict[str, float]:
    """Each label's mean probability over the time that holds speech."""
    spoken = [span for span in spans if span.label is not None]
    seconds = [span.end - span.start for span in spoken]
    return {
        label: float(np.average([span.probabilities[label] for span in spoken], weights=seconds))
        for label in (spoken[0].probabilities if spoken else ())
    }
