import numpy as np
import parselmouth
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from emotion.errors import InputError
from emotion.pipeline.voiced import VoicedParts
from emotion.ragged import pad
from tests.frontends.signals import decode

RATES = pytest.mark.parametrize("sample_rate", [8000, 16000])


def tone(seconds, sample_rate=16000, pitch=200):
    return 0.3 * torch.sin(2 * torch.pi * pitch * torch.arange(round(seconds * sample_rate)) / sample_rate)


def noise(seconds, sample_rate=16000):
    return 0.05 * torch.randn(round(seconds * sample_rate), generator=torch.Generator().manual_seed(0))


def syllables(sample_rate=16000):
    """Voiced from 0.2 to 0.5 s and from 0.8 to 1 s."""
    pieces = noise(0.2, sample_rate), tone(0.3, sample_rate), noise(0.3, sample_rate), tone(0.2, sample_rate, 120)
    return torch.cat([*pieces, torch.zeros(sample_rate // 5)])


def parts(waveform, sample_rate=16000, **settings):
    return VoicedParts(sample_rate, **settings).find(*pad([torch.as_tensor(waveform)]))[0]


def agreement(waveform, sample_rate, times, voiced):
    """Whether the parts agree with each of Praat's frames."""
    inside = np.zeros(len(waveform), bool)
    for start, stop in parts(waveform, sample_rate):
        inside[start:stop] = True
    return inside[(times * sample_rate).astype(int)] == voiced


@pytest.mark.parametrize("sample_rate", [8000, 16000, 22050, 44100])
def test_parts_begin_and_end_with_the_voice(sample_rate):
    seconds = np.array(parts(syllables(sample_rate), sample_rate)) / sample_rate
    np.testing.assert_allclose(seconds, [[0.2, 0.5], [0.8, 1.0]], atol=0.003)


@RATES
def test_of_silence_noise_and_a_tone_only_the_tone_is_voiced(sample_rate):
    items = torch.zeros(sample_rate), torch.full([sample_rate], 0.1), noise(1, sample_rate), tone(1, sample_rate)
    assert VoicedParts(sample_rate).find(*pad(items)) == [[], [], [], [(0, sample_rate)]]


@pytest.mark.parametrize(("samples", "expected"), [(0, []), (1, []), (639, []), (640, [(0, 640)])])
def test_short_clips(samples, expected):
    assert parts(tone(1)[:samples]) == expected


@pytest.mark.parametrize(
    ("settings", "starts"),
    [({"shortest": 0.25}, [0.2]), ({"lowest_pitch": 150}, [0.2]), ({"highest_pitch": 130, "lowest_pitch": 110}, [0.8])],
)
def test_settings_choose_the_parts(settings, starts):
    assert [round(start / 16000, 2) for start, _ in parts(syllables(), **settings)] == starts


def test_a_faint_hum_is_not_voiced():
    waveform = torch.cat([tone(0.3), 0.03 * tone(0.3, pitch=100)])
    assert parts(waveform)[-1][1] == pytest.approx(4800, abs=48)
    assert parts(waveform, silence=40) == [(0, 9600)]


def test_items_ignore_their_neighbours_and_their_padding(device):
    items = [syllables(), 1e4 * syllables()[:9000], tone(10), noise(0.5)]
    waveforms, lengths = pad(items)
    waveforms[1, 9000:] = torch.nan
    assert VoicedParts(16000).find(waveforms.to(device), lengths.to(device)) == [parts(item) for item in items]


@given(st.integers(-100, 100), st.floats(-2, 2))
def test_gain_and_offset_do_not_matter(exponent, offset):
    assert parts((syllables().double() + offset) * 2.0**exponent) == parts(syllables())


def test_boundaries_in_speech_ignore_gain(corpora):
    finder = VoicedParts(16000)
    for path in sorted(corpora.glob("emodb/wav/*.wav"))[::27]:
        signal = decode(path, 16000).astype(float)
        signal -= signal.mean()
        edges = finder.boundaries(signal)
        assert len(edges) > 10
        assert finder.boundaries(0.125 * signal) == edges


def test_agrees_with_praat_on_golden_speech(golden):
    files = []
    for path in sorted(golden.glob("speech_*.npz")):
        with np.load(path) as arrays:
            files.append(agreement(arrays["x"], int(arrays["fs"]), arrays["pitch_times"], arrays["voiced"]))
    assert np.concatenate(files).mean() >= 0.85
    assert min(file.mean() for file in files) >= 0.78


@RATES
def test_agrees_with_praat_on_other_speakers(corpora, sample_rate):
    paths = [path for path in sorted(corpora.glob("emodb/wav/*.wav")) if path.name[:2] not in ("03", "08", "14")]
    files = []
    for path in paths[::3]:
        waveform = decode(path, sample_rate)
        pitch = parselmouth.Sound(waveform, sample_rate).to_pitch_ac(time_step=0.01)
        files.append(agreement(waveform, sample_rate, pitch.xs(), pitch.selected_array["frequency"] > 0))
    assert len(files) >= 110
    assert np.concatenate(files).mean() >= 0.9


@pytest.mark.parametrize("sample", [torch.nan, torch.inf])
def test_samples_must_be_finite(sample):
    with pytest.raises(InputError, match="NaN or infinite"):
        parts(torch.cat([tone(0.1), torch.tensor([sample])]))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sample_rate", 16000.5),
        ("order", 0),
        ("test_window", 20),
        ("threshold", "high"),
        ("periodicity", float("nan")),
        ("lowest_pitch", 10),
        ("highest_pitch", 60),
        ("silence", -25),
        ("shortest", None),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(InputError, match=name):
        VoicedParts(**{"sample_rate": 16000, name: value})
