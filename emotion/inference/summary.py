"""A timeline in brief: how much of the speech each label takes, and where it is strongest."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from emotion.inference.answers import RatedSpan, Span


@dataclass(frozen=True)
class Moment:
    """A span from `start` to `end` seconds, with one label's probability or one rating there."""

    value: float
    start: float
    end: float


@dataclass(frozen=True)
class Summary:
    """What is given by label is empty where there is no speech."""

    #: The length of the recording.
    seconds: float
    speech_seconds: float
    #: Whether most of the speech is like what the model learned from. None with no speech, or if it cannot tell.
    familiar: bool | None
    #: By label, the share of the speech whose spans have it. Empty from a model of ratings.
    shares: dict[str, float]
    #: Each label's probability, or each rating, as a mean over the speech.
    means: dict[str, float]
    #: The span in which each is highest.
    peaks: dict[str, Moment]

    @property
    def has_speech(self) -> bool:
        return bool(self.means)


@dataclass(frozen=True)
class RatedSummary(Summary):
    """The summary by a model of ratings."""

    #: The span in which each rating is lowest.
    troughs: dict[str, Moment]


def summary_of(spans: Iterable[Span]) -> Summary:
    """Summarise the spans of one timeline."""
    spans = list(spans)
    spoken = [span for span in spans if span.has_speech]
    seconds, lengths = spans[-1].end if spans else 0.0, [span.end - span.start for span in spoken]
    speech, names = round(math.fsum(lengths), 6), spoken[0].values if spoken else {}

    def mean(values: Iterable[float]) -> float:
        return statistics.fmean([*values], lengths)

    known = any(span.familiar is not None for span in spoken)
    familiar = mean(span.familiar is not False for span in spoken) >= 0.5 if known else None
    means = {name: mean(span.values[name] for span in spoken) for name in names}
    if spans and isinstance(spans[0], RatedSpan):
        # Unfamiliar and brief spans flatten probabilities, which so make no false peaks, but they throw ratings off.
        trusted = [span for span in spoken if span.familiar is not False] or spoken
        peaks, troughs = ({name: _moment(choose, trusted, name) for name in names} for choose in (max, min))
        return RatedSummary(seconds, speech, familiar, {}, means, peaks, troughs)
    shares = {name: mean(span.label == name for span in spoken) for name in names}
    return Summary(seconds, speech, familiar, shares, means, {name: _moment(max, spoken, name) for name in names})


def _moment(choose: Callable[..., Any], spans: Sequence[Span], name: str) -> Moment:
    span = choose(spans, key=lambda span: span.values[name])
    return Moment(span.values[name], span.start, span.end)
