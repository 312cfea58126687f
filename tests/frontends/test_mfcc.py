from pathlib import Path

import numpy as np
import onnxruntime
import parselmouth
import pytest
import torch
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from emotion.errors import InputError
from emotion.frontends import FRONT_ENDS
from emotion.frontends.mfcc import MFCC
from emotion.pipeline.level import TrimAndLevel
from emotion.ragged import pad
from tests.frontends.golden import cases, error, speech_cases
from tests.frontends.signals import decode

DTYPES = [torch.float32, torch.float64]


def noise(samples, seed=0):
    return 0.1 * torch.randn(samples, generator=torch.Generator().manual_seed(seed))


def alone(mfcc, waveform):
    features, frames = mfcc(*pad([waveform]))
    assert frames.tolist() == [features.shape[1]]
    return features[0]


def praat(waveform, sample_rate, *settings):
    sound = parselmouth.Sound(waveform.double().numpy(), sample_rate)
    # `to_array` would drop the coefficients of a lone frame.
    return torch.tensor([[frame.c0, *frame.c] for frame in sound.to_mfcc(*settings)], dtype=torch.float64)


def check_golden(case, dtype, device):
    mfcc = MFCC(case.sample_rate, *(case.settings[name] for name in ("n_c", "w", "step", "m1", "d", "m_max")))
    waveforms, lengths = case.inputs(dtype, device)
    features, frames = mfcc.to(device)(waveforms, lengths)
    tolerance = 1e-9 if dtype == torch.float64 else 2e-3 if "chirp" in case.file.name else 1e-4
    assert features.dtype == dtype
    assert error(features[0], case.expected()) < tolerance, case
    assert error(mfcc.frame_times(lengths, int(frames))[0][0], case.expected("times")) < 1e-15, case


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("case", cases("mfcc"), ids=str)
def test_golden_signals(case, dtype, device):
    check_golden(case, dtype, device)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_golden_speech(golden, dtype, device):
    for case in speech_cases("mfcc", golden):
        check_golden(case, dtype, device)


@given(
    sample_rate=st.sampled_from([8000, 11025, 16000, 22050, 44100, 48000]),
    seconds=st.floats(0.11, 0.5),
    coefficients=st.integers(1, 40),
    window=st.sampled_from([0.005, 0.015, 0.016, 0.025, 0.0333]),
    hop=st.sampled_from([0.003, 0.005, 0.01, 0.05]),
    filters=st.sampled_from([(100, 100), (80, 80), (250, 60), (20, 20)]),
    upper_limit=st.sampled_from([None, 1500.0, 9000.0]),
)
@example(sample_rate=16000, seconds=4, coefficients=24, window=0.015, hop=0.005, filters=(100, 100), upper_limit=None)
def test_agrees_with_praat_for_any_settings(sample_rate, seconds, coefficients, window, hop, filters, upper_limit):
    waveform = noise(int(seconds * sample_rate))
    settings = coefficients, window, hop, *filters, upper_limit
    expected = praat(waveform, sample_rate, *settings)
    assert error(alone(MFCC(sample_rate, *settings), waveform.double()), expected) < 1e-9
    assert error(alone(MFCC(sample_rate, *settings), waveform), expected) < 1e-4


@pytest.mark.parametrize("sample_rate", [8000, 11025, 16000, 22050, 44100])
def test_shortest_input_is_praats(sample_rate):
    mfcc = MFCC(sample_rate)
    waveform = noise(mfcc.shortest)
    assert error(alone(mfcc, waveform), praat(waveform, sample_rate, 24)) < 1e-4
    with pytest.raises(parselmouth.PraatError):
        praat(waveform[:-1], sample_rate, 24)
    with pytest.raises(InputError, match=f"at least {mfcc.shortest} samples"):
        alone(mfcc, waveform[:-1])


def test_paper_columns_run_past_the_last_filter():
    waveform = noise(2000).double()
    paper = alone(MFCC(8000, paper_columns=True), waveform)
    assert paper.shape[1] == 24
    assert error(paper[:, :19], praat(waveform, 8000, 24)[:, 1:]) < 1e-9
    assert paper[:, 19].abs().max() < 1e-9
    assert error(paper[:, 20:], -paper[:, 15:19].flip(1)) < 1e-9


def test_items_ignore_their_neighbours_and_their_padding(device):
    mfcc = MFCC().to(device)
    items = [item.to(device) for item in (noise(8000), 1e4 * noise(8000), noise(160_000), noise(481), noise(479))]
    waveforms, lengths = pad(items)
    features, frames = mfcc(torch.where(waveforms == 0, torch.nan, waveforms), lengths)
    assert frames[-1] == 0
    for item, row, count in zip(items[:-1], features, frames, strict=False):
        assert error(row[:count], alone(mfcc, item).cpu()) < 1e-6
    assert not any(row[count:].any() for row, count in zip(features, frames, strict=True))


def test_autocast_and_float_buffers_keep_praats_values(device):
    waveform = noise(8000)
    with torch.autocast(device.type, torch.bfloat16):
        features = alone(MFCC().to(device).float(), waveform.to(device))
    assert error(features, praat(waveform, 16000, 24)) < 1e-6


def test_runs_without_reading_values():
    lengths = torch.empty(3, dtype=torch.long, device="meta")
    mfcc = MFCC().to("meta")
    features, frames = mfcc(torch.empty(3, 16000, device="meta"), lengths)
    assert (mfcc.scale(features).shape, frames.shape) == ((3, 195, 25), (3,))


@pytest.mark.parametrize("settings", [{}, {"filter_spacing": 10}, {"sample_rate": 8000, "paper_columns": True}])
def test_scaled_silence_is_bounded(settings):
    mfcc = MFCC(**settings)
    features = alone(mfcc, torch.cat([torch.zeros(3200), noise(1600), torch.full([1600], 0.3)]))
    assert features.isfinite().all()
    assert mfcc.scale(features).abs().max() <= 5


@pytest.mark.parametrize(
    "settings",
    [{}, {"sample_rate": 8000}, {"window": 0.025, "first_filter": 50, "filter_spacing": 50}, {"upper_limit": 1500}],
)
def test_scaling_suits_levelled_speech(corpora, settings):
    mfcc = MFCC(**settings)
    paths = sorted(corpora.glob("emodb/wav/*.wav"))[3::60] + sorted(corpora.glob("ravdess/*/*.flac"))[5::170]
    batch = pad([torch.from_numpy(decode(path, mfcc.sample_rate)) for path in paths])
    features, frames = mfcc(*TrimAndLevel(mfcc.sample_rate)(*batch))
    scaled = torch.cat([mfcc.scale(row[:count]) for row, count in zip(features, frames, strict=True)])
    assert scaled.mean(0).abs().max() < 0.75
    assert 0.5 < scaled.std(0).min() < scaled.std(0).max() < 2


@pytest.mark.parametrize(("width", "sizes"), [(5, [5] * 5), (10, [10, 10, 5]), (None, [25])])
def test_streams_share_out_the_columns(width, sizes):
    streams = MFCC(stream_width=width).streams
    assert [len(stream) for stream in streams] == sizes
    assert [column for stream in streams for column in stream] == list(range(25))


def test_config_states_the_defaults():
    config = yaml.safe_load((Path(__file__).parents[2] / "conf/frontend/mfcc.yaml").read_text())
    assert config == FRONT_ENDS.complete({"kind": "mfcc"})
    assert set(FRONT_ENDS.build(config).state_dict()) == {"centre", "spread"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sample_rate", "16k"),
        ("coefficients", 0),
        ("coefficients", 12.5),
        ("window", 15),
        ("hop", float("nan")),
        ("hop", True),
        ("first_filter", 50),
        ("first_filter", 2800),
        ("filter_spacing", 0),
        ("upper_limit", 50),
        ("paper_columns", "yes"),
        ("stream_width", 0),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(InputError, match=name):
        MFCC(**{name: value})


def test_onnx_keeps_the_frame_positions_at_any_length():
    mfcc = MFCC().eval()
    shapes = {1: torch.export.Dim.DYNAMIC}, None
    program = torch.onnx.export(mfcc, pad([noise(4000)]), dynamo=True, dynamic_shapes=shapes, verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    # In noise, frames that are one sample off miss the tolerance some thirtyfold.
    for samples in [480, 481, 559, 560, 561, 2080, 4001, 9998, 16000, 32706]:
        waveform = noise(samples)
        features, (frames,) = session.run(None, {"waveforms": waveform[None].numpy(), "lengths": np.array([samples])})
        assert error(torch.from_numpy(features[0, :frames]), praat(waveform, 16000, 24)) < 1e-5
        assert not features[0, frames:].any()


def test_a_huge_filter_bank_is_refused():
    with pytest.raises(InputError, match="limit of 2,000,000 weights"):
        MFCC(384_000, window=0.5, filter_spacing=40)
