from collections import Counter

import numpy as np
import parselmouth
import pytest
import soundfile

from emotion.data.sources import load_manifest
from emotion.data.voice import Voice, speak
from emotion.errors import InputError

TINY = {"kind": "demo", "speakers": 2, "clips": 1, "seconds": 0.3}


def sounds(manifest):
    return [utterance.path.read_bytes() for utterance in manifest.utterances]


def test_the_default_corpus(tmp_path):
    manifest = load_manifest({"kind": "demo"}, tmp_path)
    assert manifest.synthetic
    assert list(Counter((u.speaker, u.label) for u in manifest.utterances).values()) == [5] * 24
    assert len(set(sounds(manifest))) == 120
    for utterance in manifest.utterances:
        samples, rate = soundfile.read(utterance.path)
        assert 1 <= len(samples) / rate <= 2
        assert 0.02 < np.abs(samples).max() < 0.99


def test_it_is_made_once_and_depends_only_on_its_settings(tmp_path):
    manifest = load_manifest(TINY, tmp_path / "a")
    assert sounds(load_manifest(TINY, tmp_path / "b")) == sounds(manifest)
    assert not set(sounds(load_manifest(TINY | {"seed": 1}, tmp_path / "a"))) & set(sounds(manifest))
    manifest.utterances[0].path.write_bytes(b"marked")
    assert sounds(load_manifest(TINY, tmp_path / "a"))[0] == b"marked"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"path": "recordings"}, "data=folder"),
        ({"speakers": 0}, "speakers"),
        ({"clips": 1.5}, "clips"),
        ({"clips": 10**9}, "at most"),
        ({"seconds": "long"}, "seconds"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        load_manifest(TINY | settings, tmp_path)


@pytest.mark.parametrize(("pitch", "rate"), [(100, 16000), (240, 8000)])
def test_praat_hears_the_pitch_of_the_voice(pitch, rate):
    samples = speak(Voice(pitch=pitch, pitch_range=0), 2, sample_rate=rate)
    track = parselmouth.Sound(samples.astype(float), rate).to_pitch().selected_array["frequency"]
    assert len(samples) == 2 * rate
    assert 0.5 < np.mean(track > 0) < 0.95
    assert np.median(track[track > 0]) == pytest.approx(pitch, rel=0.02)
