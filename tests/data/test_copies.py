import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate, resample_poly

from emotion.data.copies import Sketch, find_copies
from emotion.data.reading import Clip
from emotion.data.signature import signature, word_seconds
from emotion.data.voice import Voice, speak
from tests.data.copying import COPIES, RATE, mp3, quieter
from tests.inference.sounds import STEADY


@pytest.fixture(scope="module")
def takes():
    return [speak(Voice(pitch=110 + 20 * (seed % 4)), 2.0, seed) for seed in range(8)]


def signed(clips, rate=RATE):
    return [signature(clip, rate) for clip in clips]


def pairs(signatures):
    return {tuple(sorted(pair)) for pair in find_copies(signatures)[:, :2].tolist()}


@pytest.mark.parametrize("kind", COPIES)
def test_each_copy_is_matched_with_its_original_alone(takes, kind):
    assert pairs(signed([*takes, *map(COPIES[kind], takes)])) == {(index, index + 8) for index in range(8)}


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 48000])
def test_a_cut_is_placed_in_its_recording_at_any_rate(takes, rate):
    coded = mp3(takes[0])
    # FFmpeg's MP3 files may begin late, by the codec's delay.
    coded = coded[correlate(coded, takes[0]).argmax() - len(takes[0]) + 1 :]
    whole, cut = (resample_poly(clip, rate, RATE) for clip in (np.r_[np.zeros(RATE), takes[0]], coded[9000:]))
    (found,) = [frames for first, _, frames in find_copies(signed([whole, cut], rate)) if first == 0]
    assert found * word_seconds(rate) == pytest.approx(1 + 9000 / RATE, abs=0.02)


def test_takes_of_one_monotonous_voice_are_not_joined():
    signatures = signed(speak(Voice(pitch_range=0.5), 1.0, seed) for seed in range(150))
    assert not pairs(signatures)
    assert not len(Sketch.of(signatures).matches(signatures, own=True))


@pytest.mark.parametrize("kind", STEADY)
def test_steady_sounds_of_one_kind_are_not_joined(kind):
    random = np.random.default_rng(0)
    assert not pairs(signed(STEADY[kind](3 * RATE, random) + random.normal(0, 0.01, 3 * RATE) for _ in range(12)))


def test_copies_of_single_syllables_are_found_among_their_like():
    syllables = [speak(Voice(), 0.35, seed) for seed in range(100)]
    found = pairs(signed([*syllables, *map(quieter, syllables)]))
    assert found == {(index, index + 100) for index in range(100)}


def test_a_shared_jingle_makes_no_copy(takes):
    assert not pairs(signed(np.r_[takes[0][:8000], take] for take in takes[1:]))


def test_hundreds_of_copies_of_one_clip_are_all_found(takes):
    found = pairs(signed(takes[0][shift:] for shift in range(300)))
    assert {index for pair in found for index in pair} == set(range(300))


def test_a_sketch_is_small_and_knows_cuts_of_its_audio(takes):
    sketch = Sketch.of(signed(takes[:4]))
    assert sketch.words.nbytes <= 32 * 8
    found = sketch.matches(signed(0.1 * take[5001:25000] for take in takes))
    assert found[:, :2].tolist() == [[index, index] for index in range(4)]


@given(st.integers(1, 6000), st.sampled_from([1000, 8000, 16000, 44100]), st.sampled_from([0, 1e-6, 1, 1e4]))
def test_any_audio_makes_a_clip_that_survives_as_bytes(size, rate, level):
    clip = Clip.of(np.random.default_rng(size).normal(0, level, size).astype(np.float32), rate)
    assert Clip.from_bytes(clip.to_bytes()) == clip
    assert pairs([clip.words]) == set()


@given(st.integers(0, 7), st.lists(st.integers(1000, 20000), min_size=5, max_size=5), st.booleans())
def test_a_copy_is_found_whatever_pauses_it_lacks(takes, number, pauses, swapped):
    words = np.array_split(takes[number], 5)
    spoken = np.concatenate([np.r_[word, np.zeros(pause)] for word, pause in zip(words, pauses, strict=True)])
    both = [spoken, takes[number]][:: -1 if swapped else 1]
    assert pairs(signed([*both, takes[number - 4]])) == {(0, 1)}


def test_a_shared_greeting_and_farewell_make_no_copy(takes):
    talks = [np.r_[takes[0][:8000], takes[at], takes[at + 1][: 5000 * at], takes[0][-8000:]] for at in (2, 4, 6)]
    assert not pairs(signed(talks))
