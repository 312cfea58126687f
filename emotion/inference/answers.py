"""What a recogniser says about a recording, and about each stretch of one."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Prediction:
    #: The most probable class, or None where there is no speech.
    label: str | None
    #: Empty where there is no speech.
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Span(Prediction):
    """The prediction for the time from `start` to `end` seconds."""

    start: float
    end: float


def most_probable(probabilities: dict[str, float]) -> str | None:
    return max(probabilities, key=probabilities.__getitem__, default=None)


def summary(spans: Iterable[Span]) -> Prediction:
    """The mean probabilities over the time that holds speech."""
    totals: dict[str, float] = defaultdict(float)
    seconds = 0.0
    for span in spans:
        if span.label is not None:
            seconds += span.end - span.start
            for label, probability in span.probabilities.items():
                totals[label] += probability * (span.end - span.start)
    probabilities = {label: total / seconds for label, total in totals.items()}
    return Prediction(most_probable(probabilities), probabilities)


def merged(spans: Iterable[Span]) -> Iterator[Span]:
    """Each run of spans with one label as a single span."""
    for label, group in itertools.groupby(spans, key=lambda span: span.label):
        run = list(group)
        yield Span(label, summary(run).probabilities, run[0].start, run[-1].end)
