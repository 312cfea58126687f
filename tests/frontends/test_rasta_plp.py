import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from emotion.errors import InputError
from emotion.frontends import FRONT_ENDS, RastaPLP
from emotion.frontends.rasta_plp import rasta_filter
from emotion.pipeline.level import TrimAndLevel
from tests.frontends.golden import cases, error, speech_cases
from tests.frontends.signals import alone, batched, decode, voice

DTYPES = [torch.float32, torch.float64]


def assert_matches_rastamat(case, dtype, device):
    single = 5e-4 if "chirp" in case.file.name else 5e-5
    tolerance = single if dtype == torch.float32 else 1e-9
    frontend = RastaPLP(case.sample_rate, order=case.settings["p"], rasta=bool(case.settings["rasta"])).to(device)
    features, frames = frontend(*case.inputs(dtype, device))
    assert features.dtype == dtype
    assert frames.tolist() == [len(case.expected())]
    assert error(features[0], case.expected()) < tolerance, case
    if (spectrum := case.expected("spectrum")) is not None:
        assert error(frontend.spectrum(*case.inputs(dtype, device))[0][0], spectrum) < tolerance, case


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", cases("rasta_plp"), ids=str)
def test_it_matches_rastamat_on_test_signals(case, dtype, device):
    assert_matches_rastamat(case, dtype, device)


@pytest.mark.parametrize("dtype", DTYPES)
def test_it_matches_rastamat_on_speech(golden, dtype, device):
    for case in speech_cases("rasta_plp", golden):
        assert_matches_rastamat(case, dtype, device)


@given(frames=st.integers(5, 3000))
def test_the_filter_is_the_recursion_at_any_length(frames):
    band = np.random.default_rng(frames).normal(15, 3, frames)
    slope = np.convolve(band, [0.2, 0.1, 0, -0.1, -0.2], "valid")
    expected = np.concatenate([np.zeros(4), lfilter([1], [1, -0.94], slope)])
    np.testing.assert_allclose(rasta_filter(torch.tensor(band)[None, :, None]).flatten(), expected, atol=1e-11)


def test_items_of_a_batch_do_not_affect_each_other(device):
    frontend = RastaPLP().to(device)
    clips = [clip.to(device) for clip in (voice(0.5)[0], 1e4 * voice(0.5)[0], voice(10)[0], voice(0.025)[0])]
    features, frames = batched(frontend, clips)
    for row, count, clip in zip(features, frames, clips, strict=True):
        torch.testing.assert_close(row[:count], alone(frontend, clip), atol=1e-4, rtol=0)
        assert not row[count:].any()


@pytest.mark.parametrize("clip", [torch.zeros(4000), torch.ones(4000), torch.cat([torch.zeros(3200), voice(0.3)[0]])])
def test_silence_and_constants_give_finite_features(clip):
    assert alone(RastaPLP(), clip).isfinite().all()


def test_autocast_changes_nothing(device):
    frontend, clip = RastaPLP().to(device), voice(0.3)[0].to(device)
    with torch.autocast(device.type):
        features = alone(frontend, clip)
    assert torch.equal(features, alone(frontend, clip))


def test_it_never_waits_for_the_device():
    frontend = RastaPLP().to("meta")
    features, _ = frontend(torch.empty(2, 8000, device="meta"), torch.empty(2, dtype=torch.long, device="meta"))
    assert features.shape == (2, 48, 21)


def test_streams_cover_the_columns():
    assert RastaPLP(order=8, stream_width=4).streams == ((0, 1, 2, 3), (4, 5, 6, 7), (8,))
    assert FRONT_ENDS.build({"kind": "rasta_plp", "stream_width": None}).streams == (tuple(range(21)),)


@pytest.mark.parametrize(("sample_rate", "order"), [(16000, 20), (8000, 12)])
def test_the_declared_scaling_fits_speech(corpora, sample_rate, order):
    frontend, level = RastaPLP(sample_rate, order), TrimAndLevel(sample_rate)
    clips = [torch.as_tensor(decode(file, sample_rate)) for file in sorted(corpora.glob("emodb/wav/*"))[::40]]
    scaled = frontend.scale(torch.cat([alone(frontend, alone(level, clip)) for clip in clips]))
    assert scaled.mean(0).abs().max() < 1
    assert scaled.std(0).log2().abs().max() < 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sample_rate": 8000}, "At 8000 Hz there are 17 Bark bands.*from 1 to 16, not 20"),
        ({"order": 0}, "order"),
        ({"order": 2.5}, "order"),
        ({"sample_rate": 0}, "sample_rate"),
        ({"rasta": "no"}, "rasta"),
        ({"stream_width": 0}, "stream_width"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        RastaPLP(**settings)


@pytest.mark.parametrize("samples", [0, 1, 399])
def test_less_than_a_window_is_refused(samples):
    with pytest.raises(InputError, match="at least 400 samples"):
        alone(RastaPLP(), torch.zeros(samples))
