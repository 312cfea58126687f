import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotion.inference.answers import Prediction, Span, merged, summary
from emotion.inference.windows import windows


@settings(max_examples=200)
@given(st.integers(1, 200), st.integers(2, 40), st.lists(st.integers(0, 200)))
def test_windows_cover_a_stream_however_it_is_divided(length, size, cuts):
    samples = np.arange(length, dtype=np.float32)
    found = list(windows(np.split(samples, sorted(cuts)), size))
    offsets = [*range(0, length - size, size // 2), max(length - size, 0)]
    assert [window.samples.tolist() for window in found] == [samples[at : at + size].tolist() for at in offsets]
    assert np.concatenate([window.stretch(0) for window in found]).tolist() == samples.tolist()
    assert all(window.start < window.end for window in found)


def test_an_endless_stream_is_read_no_further_than_needed():
    counter = itertools.count()
    found = windows((np.float32([number]) for number in counter), 8)
    assert [(window.start, window.end) for window in itertools.islice(found, 2)] == [(0, 6), (6, 10)]
    assert next(counter) == 13


def test_a_summary_weighs_the_spans_with_speech_by_their_time():
    spans = [
        Span("a", {"a": 0.9, "b": 0.1}, 0, 1),
        Span(None, {}, 1, 50),
        Span("b", {"a": 0.1, "b": 0.9}, 50, 51),
        Span("b", {"a": 0.4, "b": 0.6}, 51, 53),
    ]
    assert summary(spans) == Prediction("b", pytest.approx({"a": 0.45, "b": 0.55}))
    assert summary(spans[1:2]) == Prediction(None, {})
    assert [(span.label, span.start, span.end) for span in merged(spans)] == [("a", 0, 1), (None, 1, 50), ("b", 50, 53)]
