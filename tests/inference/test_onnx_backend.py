"""An exported file gives the answers of the model file that it was made from."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emotion
from emotion.data.voice import Voice, speak
from emotion.errors import InputError
from emotion.inference import onnx_backend
from emotion.pipeline.level import trimmed_alone
from tests.inference.small_models import LONG, RATE, assert_same_answers

NOISE = np.random.default_rng(0).normal(0, 0.05, len(LONG)).astype(np.float32)
#: Several batches of sentences, some of them in noise that the speech test must hear twice.
CALL = np.concatenate([LONG, NOISE[:RATE], 0.3 * LONG + NOISE, np.zeros(5 * RATE, np.float32), LONG, LONG])
CLIPS = [speak(Voice(pitch=220), 0.8), speak(Voice(), 0.15), NOISE[:RATE], np.zeros(RATE), CALL, LONG[: 2 * RATE]]


@pytest.fixture(scope="module")
def pair(exported, trained):
    """The exported one takes batches side by side."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onnx_backend, "usable_threads", lambda: 2)
        return emotion.load(exported), emotion.load(trained.model_path)


def test_it_knows_what_the_model_file_knows(pair):
    for name in ("labels", "regression", "ranges", "takes_audio", "sample_rate", "lengths", "speech_test", "synthetic"):
        assert getattr(pair[0], name) == getattr(pair[1], name)


def test_recordings_get_the_same_answers(pair):
    ours, theirs = (list(each.predict_many(CLIPS, RATE)) for each in pair)
    assert {answer.familiar for answer in theirs} == {True, False, None}
    assert_same_answers(ours, theirs, abs=1e-3)


def test_timelines_and_streams_have_the_same_spans(pair):
    ours, theirs = pair
    expected = theirs.timeline(CALL, RATE)
    assert_same_answers(ours.timeline(CALL, RATE), expected, abs=1e-3)
    assert_same_answers(list(ours.stream(np.array_split(CALL, 101))), expected, abs=1e-3)


def test_a_baseline_has_the_same_effect(pair):
    ours, theirs = (list(each.relative_to([LONG], RATE).predict_many(CLIPS, RATE)) for each in pair)
    assert theirs[0].probabilities != pytest.approx(pair[1].predict(CLIPS[0], RATE).probabilities, abs=1e-3)
    assert_same_answers(ours, theirs, abs=1e-3)


def test_vectors_are_the_same(pair):
    np.testing.assert_allclose(*(each.embed(LONG, RATE) for each in pair), atol=1e-3)


@given(st.integers(0, 4 * RATE), st.integers(1, 3 * RATE) | st.integers(1, 400), st.sampled_from([0, 0.1, 1]))
def test_the_speech_test_gets_the_same_trimmed_clip(pair, start, length, noise):
    clip = (LONG + noise * NOISE)[start : start + length]
    np.testing.assert_allclose(pair[0].backend.trim(clip, RATE), trimmed_alone(clip, RATE), atol=1e-4)


def test_the_speech_test_can_be_switched_off(exported):
    assert not emotion.load(exported, speech_test=True).predict(NOISE[:RATE], RATE).has_speech
    assert emotion.load(exported, speech_test=False).predict(NOISE[:RATE], RATE).has_speech


def test_what_needs_pytorch_is_refused(pair, exported):
    with pytest.raises(InputError, match="cannot be explained"):
        pair[0].explain(LONG, RATE)
    with pytest.raises(InputError, match="runs on the CPU"):
        emotion.load(exported, "cuda")
