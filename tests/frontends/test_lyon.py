import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from emotion.errors import InputError
from emotion.frontends import FRONT_ENDS, Lyon
from emotion.pipeline.level import TrimAndLevel
from emotion.ragged import pad
from tests.frontends.golden import BUNDLED, cases, error, speech_cases

TOLERANCES = {torch.float64: 1e-8, torch.float32: 1e-3}
each_precision = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)


def noise(samples, seed=0):
    return 0.1 * torch.randn(samples, generator=torch.Generator().manual_seed(seed))


def alone(ear, waveform):
    return ear(*pad([waveform]))[0][0]


def golden_error(case, dtype, device):
    hop = case.settings["D"] / case.sample_rate
    ear = Lyon(case.sample_rate, hop, *(case.settings[name] for name in ("Q", "s", "kappa", "agc", "differ")))
    features, frames = ear.to(device)(*case.inputs(dtype, device))
    assert features.dtype == dtype
    assert frames.tolist() == [len(case.expected())]
    return error(features[0], case.expected())


@each_precision
@pytest.mark.parametrize("case", cases("lyon"), ids=str)
def test_matches_the_golden_signals(case, dtype, device):
    assert golden_error(case, dtype, device) < TOLERANCES[dtype]


@each_precision
def test_matches_the_golden_speech(golden, dtype, device):
    for case in speech_cases("lyon", golden):
        assert golden_error(case, dtype, device) < TOLERANCES[dtype], case


@pytest.mark.parametrize("sample_rate", [8000, 16000])
def test_designs_the_reference_filters(sample_rate):
    ear = Lyon(sample_rate)
    with np.load(BUNDLED / f"impulse_short_{sample_rate}.npz") as arrays:
        np.testing.assert_allclose(ear.sections.T, arrays["lyon_bare__sos"][:, [0, 1, 2, 4, 5]], rtol=1e-9, atol=1e-15)
        np.testing.assert_allclose(ear.frequencies, arrays["lyon_bare__centre_hz"], rtol=1e-12)


@pytest.mark.parametrize(
    ("sample_rate", "decimation", "quality", "step", "smoothing", "differ", "dtype"),
    [
        (16000, 2, 8, 0.25, 3, True, torch.float64),
        (16000, 3, 4, 0.125, 1.5, False, torch.float32),
        (44100, 221, 8, 0.25, 3, True, torch.float32),
    ],
)
def test_matches_the_lyon_package(sample_rate, decimation, quality, step, smoothing, differ, dtype, device):
    reference = pytest.importorskip("lyon.calc").LyonCalc().lyon_passive_ear
    waveform = noise(150 * decimation + 1).double()
    expected = reference(waveform.numpy(), sample_rate, decimation, quality, step, differ, True, smoothing)
    ear = Lyon(sample_rate, decimation / sample_rate, quality, step, smoothing, differ=differ).to(device)
    assert error(alone(ear, waveform.to(device, dtype)), torch.from_numpy(expected)) < TOLERANCES[dtype]


@given(st.lists(st.integers(0, 900), min_size=1, max_size=4))
def test_a_clip_depends_on_neither_its_batch_nor_its_padding(lengths):
    ear = Lyon()
    clips = [noise(length, seed) * 1e4 ** (seed % 2) for seed, length in enumerate(lengths)]
    waveforms = torch.nn.utils.rnn.pad_sequence(clips, batch_first=True, padding_value=math.nan)
    features, frames = ear(waveforms, torch.tensor(lengths))
    assert frames.tolist() == [length // 80 for length in lengths]
    for clip, row, scaled, count in zip(clips, features, ear.scale(features), frames, strict=True):
        assert torch.equal(row[:count], alone(ear, clip))
        assert not row[count:].any()
        torch.testing.assert_close(scaled[:count], ear.scale(row[None, :count])[0])


@pytest.mark.parametrize("bands", [8, None])
def test_silence_and_offsets_give_finite_features(bands, device):
    ear = Lyon(bands=bands).to(device)
    click_then_silence = torch.eye(1, 16000)[0]
    clips = [torch.zeros(800), torch.ones(800), torch.cat([torch.zeros(3200), noise(800)]), click_then_silence]
    features, _ = ear(*pad([clip.to(device) for clip in clips]))
    assert not features[0].any()
    assert ear.scale(features).isfinite().all()


def test_a_nan_sample_is_not_rectified_away(device):
    waveform = noise(800).index_fill(0, torch.tensor(400), math.nan).to(device)
    assert alone(Lyon().to(device), waveform).isnan().all(1).tolist() == [False] * 5 + [True] * 5


def test_takes_strided_and_half_precision_waveforms_that_require_a_gradient(device):
    ear = Lyon().to(device)
    waveform = noise(1600).to(device, torch.float16).requires_grad_()[::2]
    assert torch.equal(alone(ear, waveform), alone(ear, waveform.float()))
    strided = noise(1600).to(device)[None, ::2]
    assert torch.equal(ear(strided, torch.tensor([800], device=device))[0][0], alone(ear, strided[0]))


def test_never_reads_a_tensor_back_from_its_device():
    ear = Lyon().to("meta")
    features, frames = ear(torch.empty(3, 1000, device="meta"), torch.empty(3, dtype=torch.int64, device="meta"))
    assert (features.shape, frames.shape, ear.scale(features).shape) == ((3, 12, 86), (3,), (3, 12, ear.width))


def test_scale_follows_its_definition():
    ear = Lyon(8000, bands=4)
    levels = torch.rand(1, 7, 64, generator=torch.Generator().manual_seed(0))
    unscaled = ear.scale(levels**3) * ear.spread + ear.centre
    band = levels[0, 5, 16:32]
    contrast, flux = ((band - other).abs().mean().sqrt() for other in (levels[0, 5, 15:31], levels[0, 3, 16:32]))
    torch.testing.assert_close(unscaled[0, 5, 3:6], torch.stack([band.mean(), contrast, flux]))


@pytest.mark.parametrize(
    "settings", [{}, {"bands": None}, {"agc": False}, {"differ": False}, {"hop": 0.02}, {"bands": 16}], ids=str
)
def test_scale_standardises_levelled_speech(settings, golden):
    for case in speech_cases("lyon", golden):
        ear = Lyon(case.sample_rate, **settings)
        features, frames = ear(*TrimAndLevel(case.sample_rate)(*case.inputs()))
        scaled = ear.scale(features)[0, : frames[0]]
        assert abs(scaled.mean()) < 1, case
        assert 0.5 < scaled.std() < 2, case


@pytest.mark.parametrize(("bands", "width"), [(8, 24), (1, 3), (20, 60), (None, 64)])
def test_streams_cover_each_column_once(bands, width):
    ear = FRONT_ENDS.build({"kind": "lyon", "sample_rate": 8000, "bands": bands})
    assert ear.width == width
    assert sorted(column for stream in ear.streams for column in stream) == list(range(width))
    assert 1 <= len(ear.streams) <= 8


def test_a_hop_of_half_a_sample_rounds_up():
    assert Lyon(8192, hop=40.5 / 8192).shortest == 41


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sample_rate", 0),
        ("sample_rate", "16k"),
        ("hop", 1e-5),
        ("hop", 5),
        ("hop", math.nan),
        ("ear_quality", 0.5),
        ("channel_step", 0),
        ("channel_step", 0.01),
        ("smoothing", None),
        ("agc", "no"),
        ("differ", 1),
        ("bands", 87),
        ("bands", 2.5),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        Lyon(**{name: value})


def test_a_huge_cochleagram_is_refused():
    with pytest.raises(InputError, match="limit of 2,000,000 values a second"):
        Lyon(96_000, hop=1 / 96_000, channel_step=0.072)
