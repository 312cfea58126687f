import importlib
import subprocess
import sys

import numpy as np
import pytest
import torch

from emotion.audio import audio_files, convert, decode
from emotion.data.manifest import Utterance
from emotion.data.voice import Voice, speak
from emotion.frontends import Acoustic
from emotion.inference.cutting import Cutter
from emotion.inference.lengths import Lengths
from emotion.inference.speech import HIGHEST_NARROWBAND, LIKELY, POSSIBLE, speech_probabilities, speech_score
from emotion.inference.speech_corpus import is_speech_corpus
from tests.inference import sounds
from tests.inference.sounds import RATE
from tests.recordings import encode

RANDOM = np.random.default_rng


def holds_speech(samples, rate):
    return speech_score(samples, rate) >= LIKELY


@pytest.fixture(scope="module")
def recorded(corpora):
    paths = audio_files(corpora / "emodb")[::27] + audio_files(corpora / "ravdess")[::71]
    return [decode(path, RATE) for path in paths]


@pytest.mark.parametrize(
    "samples",
    [np.zeros(RATE), np.full(RATE, 0.3), sounds.dither(RATE, RANDOM(0)), np.eye(1, RATE, 5000)[0]],
    ids=["zeros", "offset", "dither", "click"],
)
def test_silence_is_not_speech(samples):
    assert not holds_speech(samples.astype(np.float32), RATE)


@pytest.mark.parametrize("kind", [sounds.steady_sounds, sounds.handovers])
def test_steady_sounds_are_not_speech_even_when_they_start_stop_or_fade(kind):
    # The detector is statistical, and takes the odd sudden onset for a syllable.
    assert np.mean([holds_speech(samples, RATE) for _, samples in kind(2.5, seed=7)]) < 0.01


@pytest.mark.parametrize(("suffix", "codec"), [("mp3", "libmp3lame"), ("m4a", "aac")])
def test_coding_does_not_make_speech_of_them(tmp_path, suffix, codec):
    for name, make in sounds.STEADY.items():
        path = encode(tmp_path / f"a.{suffix}", (0.1 * make(RATE, RANDOM(1))).astype(np.float32), RATE, codec)
        assert not holds_speech(decode(path, RATE), RATE), name


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
@pytest.mark.parametrize("gain", [1e-4, 1, 3e4])
def test_neither_gain_nor_rate_matters(rate, gain):
    def heard(samples):
        return holds_speech(np.concatenate([*convert([gain * samples], RATE, rate)]), rate)

    assert heard(speak(Voice(), 1.0))
    assert not heard(0.1 * sounds.noise(RATE, RANDOM(0), slope=1))


def test_generated_voices_are_speech(voices):
    assert [path for path in audio_files(voices) if not holds_speech(decode(path, RATE), RATE)] == []


@pytest.mark.parametrize(
    ("change", "most_doubted"),
    [
        (lambda samples, rng: samples, 0),
        (sounds.whispered, 1),
        (lambda samples, rng: np.clip(samples / samples.std(), -0.5, 0.5), 1),
        (lambda samples, rng: sounds.in_noise(samples, rng, decibels=10), 0),
        (lambda samples, rng: sounds.loudest_part(samples, 0.5), 2),
        (lambda samples, rng: np.pad(sounds.loudest_part(samples, 0.5), 5 * RATE), 2),
    ],
    ids=["plain", "whispered", "clipped", "in noise", "half a second", "half a second in ten"],
)
def test_recorded_speech_is_speech(recorded, change, most_doubted):
    rng = RANDOM(5)
    assert sum(not holds_speech(change(samples, rng), RATE) for samples in recorded) <= most_doubted


def test_a_corpus_with_a_class_of_other_sounds_is_not_speech(voices, tmp_path):
    speech = [Utterance(path, path.parent.name) for path in audio_files(voices)]
    (tmp_path / "hum.wav").write_bytes(sounds.wav_bytes(0.1 * sounds.STEADY["hum"](RATE, RANDOM(0))))
    assert is_speech_corpus(speech, Acoustic())
    assert not is_speech_corpus(speech + [Utterance(tmp_path / "hum.wav", "hum")] * 9, Acoustic())


def test_the_network_gets_what_its_own_library_would_give_it(monkeypatch):
    threads = torch.get_num_threads()
    library = importlib.import_module("silero_vad").load_silero_vad(sequence=True)
    torch.set_num_threads(threads)
    frames = speak(Voice(), 2.56).reshape(-1, 512)
    samples = (frames - frames.mean(1, keepdims=True)).ravel()
    # A steady peak at the network's own level leaves the gain at 1.
    steady = np.float32([[0.1], [0.1], [0]])
    monkeypatch.setattr("emotion.inference.speech._Meter.measure", lambda _, frames: steady.repeat(len(frames), 1))
    ours = list(speech_probabilities(np.array_split(samples, 37), RATE))
    np.testing.assert_allclose(ours, library.audio_forward(samples), atol=1e-4)


def by_telephone(samples):
    return np.concatenate([*convert(convert([samples], RATE, 8000), 8000, RATE)])


def test_telephone_audio_alone_also_goes_through_the_network_for_8_khz(monkeypatch):
    threads = torch.get_num_threads()
    library = importlib.import_module("silero_vad").load_silero_vad(onnx=True)
    torch.set_num_threads(threads)
    wide = speak(Voice(), 2.56) + 0.003 * sounds.noise(40960, RANDOM(0)).astype(np.float32)
    assert list(speech_probabilities([wide], RATE, telephone=True)) == list(speech_probabilities([wide], RATE))

    steady = np.float32([[0.1], [0.1], [0]])
    monkeypatch.setattr("emotion.inference.speech._Meter.measure", lambda _, frames: steady.repeat(len(frames), 1))
    narrow = by_telephone(wide)
    usual = list(speech_probabilities([narrow], RATE))
    frames = narrow.reshape(-1, 512)
    centred = (frames - frames.mean(1, keepdims=True)).ravel()
    theirs = library.audio_forward(torch.from_numpy(centred[::2].copy()), 8000)[0].numpy()
    ours = list(speech_probabilities(np.array_split(narrow, 37), RATE, telephone=True))
    assert ours == pytest.approx(list(speech_probabilities([narrow], RATE, telephone=True)), abs=1e-5)
    np.testing.assert_allclose(ours, np.maximum(usual, theirs.clip(max=HIGHEST_NARROWBAND)), atol=0.02)
    assert np.abs(np.subtract(ours, usual)).max() > 0.1


def test_raised_voices_that_the_usual_network_misses_on_the_telephone_are_found(corpora):
    cutter = Cutter(Lengths(), RATE, 400, speech=True)
    for name in "02-01-06", "01-01-14", "02-01-14", "01-01-18":
        (path,) = (corpora / "ravdess").glob(f"*/03-01-05-02-{name}.*")
        samples = by_telephone(decode(path, RATE))
        assert speech_score(samples, RATE) < POSSIBLE
        assert list(cutter.pieces([samples]))
        assert any(segment.sound for segment in cutter.segments([samples], 4))


def test_a_tune_on_the_telephone_is_not_likely_speech():
    time, rng = np.arange(RATE * 2 // 5) / RATE, RANDOM(0)
    for pitches in 262 * 2 ** (rng.choice([0, 2, 4, 7, 9], (8, 10)) / 12):
        notes = [np.exp(-4 * time) * sum(np.sin(2 * np.pi * n * pitch * time) for n in (1, 2, 3)) for pitch in pitches]
        assert speech_score(by_telephone(0.1 * np.concatenate(notes)), RATE, telephone=True) < LIKELY


def test_listening_keeps_the_threads_and_sends_no_telemetry():
    script = """
import os, numpy, torch
os.environ.pop("ORT_DISABLE_TELEMETRY")
torch.set_num_threads(3)
from emotion.inference.speech import speech_score
speech_score(numpy.sin(numpy.arange(16000, dtype="float32")), 16000)
print(torch.get_num_threads(), os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["3", "1"]
