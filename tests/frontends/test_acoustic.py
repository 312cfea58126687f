import numpy as np
import pytest
import torch
from torchaudio.functional import resample

from emotion.errors import InputError
from emotion.frontends import Acoustic
from emotion.pipeline.level import TrimAndLevel
from tests.frontends.signals import alone, batched, decode, voice

FRONTEND = Acoustic()


def column(frontend, features, name):
    return features[:, frontend.columns[name][0]]


def frame_centres(frontend, features):
    return torch.arange(len(features)) * frontend.step + frontend.shortest // 2


def levelled(waveform):
    return alone(TrimAndLevel(16000), torch.as_tensor(waveform))


@pytest.mark.parametrize("sample_rate", [8000, 16000, 22050, 48000])
@pytest.mark.parametrize("hertz", [(80, 120), (140, 260), (560, 380)])
def test_pitch_follows_a_glide_within_half_a_semitone(hertz, sample_rate):
    frontend = Acoustic(sample_rate)
    waveform, pitch = voice(1, hertz, sample_rate)
    features = alone(frontend, waveform)
    octaves = column(frontend, features, "pitch") - pitch[frame_centres(frontend, features)].log2()
    assert octaves[2:-2].abs().max() < 1 / 24
    assert column(frontend, features, "voicing")[2:-2].min() > 0.9
    assert column(frontend, features, "glide").mean().sign() == np.sign(hertz[1] - hertz[0])


def test_pitch_and_voicing_agree_with_praat_on_speech(golden):
    agreed, close = [], []
    for file in sorted(golden.glob("speech_*_16000.npz")):
        with np.load(file) as arrays:
            waveform, times, praat = (torch.from_numpy(arrays[key]) for key in ("x", "pitch_times", "pitch_hz"))
        features = alone(FRONTEND, waveform * 0.1 / waveform.unfold(0, 480, 160).std(1).max())
        nearest = features[(frame_centres(FRONTEND, features) / 16000 - times[:, None]).abs().argmin(1)]
        voiced = column(FRONTEND, nearest, "voicing") > 0.5
        agreed.append(voiced == (praat > 0))
        close.append((column(FRONTEND, nearest, "pitch") - praat.log2())[voiced & (praat > 0)].abs() < 1 / 12)
    assert torch.cat(agreed).float().mean() > 0.85
    assert torch.cat(close).float().mean() > 0.9


def test_noise_is_unvoiced_and_pitch_bridges_it():
    noise = 0.02 * torch.randn(2400, generator=torch.Generator().manual_seed(0))
    features = alone(FRONTEND, torch.cat([voice(0.5, (150, 150))[0], noise, voice(0.5, (200, 200))[0]]))
    gap = features[53:60]
    assert column(FRONTEND, gap, "voicing").max() < 0.2
    assert ((2 ** column(FRONTEND, gap, "pitch") - 175).abs() < 26).all()


def test_energy_is_the_logarithm_of_power():
    clip = voice(0.5)[0]
    rise = column(FRONTEND, alone(FRONTEND, 2 * clip) - alone(FRONTEND, clip), "energy")
    torch.testing.assert_close(rise, torch.full_like(rise, np.log(4)), atol=1e-3, rtol=0)


def test_items_of_a_batch_do_not_affect_each_other(device):
    frontend = Acoustic().to(device)
    clips = [clip.to(device) for clip in (voice(0.5)[0], 1e4 * voice(0.5)[0], voice(10)[0], voice(0.025)[0])]
    features, frames = batched(frontend, clips)
    for row, count, clip in zip(features, frames, clips, strict=True):
        torch.testing.assert_close(row[:count], alone(frontend, clip), atol=1e-3, rtol=1e-4)
        assert not row[count:].any()


@pytest.mark.parametrize("clip", [torch.zeros(4000), torch.ones(4000), torch.cat([torch.zeros(3200), voice(0.3)[0]])])
def test_silence_and_constants_give_finite_features(clip):
    assert alone(FRONTEND, clip).isfinite().all()


def test_rounding_noise_flips_nothing(corpora):
    generator = torch.Generator().manual_seed(0)
    for file in sorted(corpora.glob("ravdess/*/*"))[::70]:
        clip = levelled(decode(file, 16000))
        noisy = clip * (1 + 2e-7 * torch.randn(len(clip), generator=generator))
        assert ((alone(FRONTEND, noisy) - alone(FRONTEND, clip)) / FRONTEND.spread).abs().max() < 5e-3


def test_the_band_that_a_low_rate_codec_removes_is_not_used():
    clip = voice(1, (300, 400))[0]
    muffled = torch.fft.irfft(torch.fft.rfft(clip) * (torch.fft.rfftfreq(len(clip), 1 / 16000) < 5750))
    assert ((alone(FRONTEND, muffled) - alone(FRONTEND, clip)) / FRONTEND.spread).abs().mean() < 0.005


def test_the_declared_scaling_fits_speech_at_other_rates(corpora):
    clips = [levelled(decode(file, 16000)) for file in sorted(corpora.glob("emodb/wav/*"))[::40]]
    for sample_rate in (8000, 16000, 48000):
        frontend = Acoustic(sample_rate)
        scaled = frontend.scale(torch.cat([alone(frontend, resample(clip, 16000, sample_rate)) for clip in clips]))
        assert scaled.mean(0).abs().max() < 1
        assert scaled.std(0).log2().abs().max() < 1


def test_every_column_drives_a_reservoir():
    assert {index for stream in FRONTEND.streams for index in stream} == set(range(FRONTEND.width))


def test_autocast_changes_nothing(device):
    frontend, clip = Acoustic().to(device), voice(0.3)[0].to(device)
    with torch.autocast(device.type):
        features = alone(frontend, clip)
    assert torch.equal(features, alone(frontend, clip))


def test_it_never_waits_for_the_device():
    frontend = Acoustic().to("meta")
    features, _ = frontend(torch.empty(2, 8000, device="meta"), torch.empty(2, dtype=torch.long, device="meta"))
    assert features.shape == (2, 48, frontend.width)


@pytest.mark.parametrize("sample_rate", [0, 100, 16000.5, "16k", True])
def test_a_bad_rate_is_refused(sample_rate):
    with pytest.raises(InputError, match="sample_rate"):
        Acoustic(sample_rate)


@pytest.mark.parametrize("samples", [0, 1, 399])
def test_less_than_a_window_is_refused(samples):
    with pytest.raises(InputError, match="at least 400 samples"):
        alone(FRONTEND, torch.zeros(samples))
