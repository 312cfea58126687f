import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.inference.answers import RatedSpan, Span, most_probable
from emotion.inference.summary import Moment, RatedSummary, Summary, summary_of


def span(start, end, anger=None, familiar=True):
    probabilities = {} if anger is None else {"anger": anger, "neutral": 1 - anger}
    return Span(most_probable(probabilities), probabilities, start, end, familiar=familiar if probabilities else None)


def rated(start, end, familiar=None, **ratings):
    return RatedSpan(None, {}, start, end, familiar=familiar, ratings=ratings)


def test_one_angry_turn_shows_in_a_calm_call():
    found = summary_of([span(0, 2), span(2, 5, 0.25), span(5, 9), span(9, 10, 0.75, False), span(10, 12)])
    peaks = {"anger": Moment(0.75, 9, 10), "neutral": Moment(0.75, 2, 5)}
    assert found == Summary(12, 4, True, {"anger": 0.25, "neutral": 0.75}, {"anger": 0.375, "neutral": 0.625}, peaks)


def test_no_speech_has_no_figures():
    assert summary_of([span(0, 3)]) == Summary(3, 0, None, {}, {}, {})
    assert summary_of([rated(0, 3)]) == RatedSummary(3, 0, None, {}, {}, {}, {})


def test_an_unfamiliar_span_makes_no_extreme_of_a_rating_unless_all_are_so():
    odd = rated(2, 6, False, arousal=5)
    found = summary_of([rated(0, 1, True, arousal=1), rated(1, 2, True, arousal=3), odd])
    assert found == RatedSummary(
        6, 6, False, {}, {"arousal": 4}, {"arousal": Moment(3, 1, 2)}, {"arousal": Moment(1, 0, 1)}
    )
    assert summary_of([odd]).peaks == {"arousal": Moment(5, 2, 6)}


@given(st.lists(st.tuples(st.integers(1, 9), st.floats(0, 1)), min_size=1))
def test_figures_agree_with_a_count_of_each_second(turns):
    lengths, angers = zip(*turns, strict=True)
    ends, each_second = np.cumsum(lengths).tolist(), np.repeat(angers, lengths)
    found = summary_of(span(end - length, end, anger, None) for end, (length, anger) in zip(ends, turns, strict=True))
    assert (found.speech_seconds, found.familiar) == (len(each_second), None)
    assert found.shares == pytest.approx({"anger": np.mean(each_second >= 0.5), "neutral": np.mean(each_second < 0.5)})
    assert found.means["anger"] == pytest.approx(each_second.mean())
    assert (found.peaks["anger"].value, found.peaks["anger"].start) == (each_second.max(), each_second.argmax())
