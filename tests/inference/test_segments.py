from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.voice import Voice, speak
from emotion.inference.cutting import Cutter
from emotion.inference.lengths import Lengths
from emotion.inference.raw_predictions import SHARED_ERROR, RawPredictions
from emotion.inference.segments import Segment, Sound, segments
from tests.inference.sounds import RATE, STEADY


def talk(turns, rate=RATE):
    """Seconds of speech and of the silence after it, in turn."""
    spoken = (speak(Voice(), seconds, seed, rate) for seed, (seconds, _) in enumerate(turns))
    return np.concatenate(
        [np.pad(sound, (0, round(gap * rate))) for sound, (_, gap) in zip(spoken, turns, strict=True)]
    )


@given(
    turns=st.lists(st.tuples(st.floats(0.05, 4), st.floats(0, 3)), min_size=1, max_size=3),
    lead=st.integers(0, 20000),
    rate=st.sampled_from([8000, RATE, 22050, 44100]),
    longest=st.sampled_from([0.5, 1.3, 4]),
    chunk=st.sampled_from([97, 1000, 12345]),
    speech=st.booleans(),
)
def test_segments_cover_a_recording_alike_however_it_arrives(turns, lead, rate, longest, chunk, speech):
    samples = np.pad(talk(turns, rate), (lead, 0))
    whole = list(segments([samples], rate, longest, speech))
    assert (whole[0].start, whole[-1].end) == (0, len(samples))
    assert all(earlier.end == later.start for earlier, later in pairwise(whole))
    assert all(0 < end - start <= longest * rate for start, end, _ in whole)

    chunked = segments(np.split(samples, range(chunk, len(samples), chunk)), rate, longest, speech)
    for found, expected in zip(chunked, whole, strict=True):
        assert (*found[:2], found.sound is None) == (*expected[:2], expected.sound is None)
        if found.sound:
            np.testing.assert_array_equal(found.sound.samples, expected.sound.samples)


@pytest.mark.parametrize("speech", [True, False])
@pytest.mark.parametrize("gain", [1e-3, 1])
def test_segments_begin_and_end_with_the_speech(speech, gain):
    found = segments([gain * talk([(1.5, 1), (2, 0.6), (1.2, 5)])], RATE, 4, speech)
    times = [time / RATE for start, end, sound in found if sound for time in (start, end)]
    assert times == pytest.approx([0, 1.5, 2.5, 4.5, 5.1, 6.3], abs=0.2)


def test_a_forced_cut_falls_in_the_quietest_place():
    first, _ = segments([talk([(2.5, 0.15), (2.5, 0)])], RATE, 4, speech=True)
    assert 2.45 <= first.end / RATE <= 2.7


def test_a_sentence_with_a_pause_in_it_stays_one_piece_and_sentences_part():
    cutter = Cutter(Lengths(whole=3, piece=2.5), RATE, 400, speech=True)
    (piece,) = cutter.cut(talk([(1, 3), (1, 0)]))
    assert 2 <= len(piece) / RATE <= 2.8
    assert [round(len(piece) / RATE) for piece in cutter.cut(talk([(1.7, 1)] * 4))] == [2] * 4


def test_a_long_sound_that_is_not_speech_is_cut_whole_where_it_must_get_an_answer():
    hum = 0.1 * STEADY["hum"](20 * RATE, np.random.default_rng(0)).astype(np.float32)
    cutter = Cutter(Lengths(), RATE, 400, speech=True)
    assert list(cutter.pieces([hum])) == []
    np.testing.assert_array_equal(np.concatenate(cutter.cut(hum)), hum)


def test_pieces_count_by_their_length_and_for_less_than_independent_ones():
    logits = np.array([[2.0, 0], [2, 0], [3, 0], [0, 3], [1, 5]])
    pieces = RawPredictions(logits, np.array([1, 1, 0, 1, np.nan]), np.array([2.0, 2, 3, 1e-9, 1]))
    combined = pieces.combined(np.array([0, 0, 1, 1, 2]))
    np.testing.assert_allclose(combined.logits, [[4 / (1 + SHARED_ERROR), 0], [3, 0], [1, 5]], atol=1e-6)
    assert combined.flags == [True, False, None]


def test_doubtful_sounds_count_only_where_nothing_is_likely_speech(monkeypatch):
    def pieces(*scores):
        found = [Segment(0, 3 * RATE, Sound(np.full(RATE, score, np.float32), score)) for score in scores]
        monkeypatch.setattr("emotion.inference.cutting.segments", lambda *_: found)
        return [piece.speech for piece in Cutter(Lengths(), RATE, 400, speech=True).pieces([np.zeros(20 * RATE)])]

    assert pieces(0.3, 0.9, 0.5, 0.7) == [0.9, 0.7]
    assert pieces(0.3, 0.5) == [0.3, 0.5]
