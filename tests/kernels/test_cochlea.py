import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from emotion.kernels.cochlea import cochleagram
from tests.kernels.triton_checks import ARCHITECTURES, compile_for, interpret, needs_triton


def literal(waveform, sections, stages, smoothing, decimation, delay, differ):
    """The operator's definition for one clip, a step at a time, with SciPy's filters."""
    taps = [waveform.numpy()]
    for b0, b1, b2, a1, a2 in sections.T.tolist():
        taps.append(lfilter([b0, b1, b2], [1, a1, a2], taps[-1]))
    signal = np.stack(taps[1:], axis=1).clip(min=0)
    signal[::decimation, :2] = 0
    for drive, retention in stages.tolist():
        state = np.zeros(signal.shape[1])
        for row in signal:
            row *= 1 - state
            state = np.minimum(
                0.9, drive * row + retention * (np.r_[state[0], state[:-1]] + state + np.r_[state[1:], state[-1]])
            )
    if differ:
        signal = -np.diff(signal, prepend=0).clip(max=0)
    for _ in range(2):
        signal = lfilter([smoothing.item()], [1, smoothing.item() - 1], signal, axis=0)
    delayed = np.pad(signal, ((delay, 0), (0, 0)))[: len(signal)]
    return torch.from_numpy(delayed[decimation - 1 :: decimation, 2:])


def check(body, channels, frames, decimation, delay, differ, dtype=torch.float64, device="cpu", seed=0):
    """Compare a body with the definition, on a random cascade in which each channel weighs on all that follow it."""
    random = np.random.default_rng(seed)
    sections = torch.from_numpy(random.uniform(-0.1, 0.1, (5, channels)))
    sections[0] += 1
    sections[0, 0], sections[1, 0] = 0, 1
    stages = torch.tensor([[1.5, 0.3], [2.0, 0.33], [5.0, 0.2], [30.0, 0.1]], dtype=torch.float64)
    constants = sections, stages, torch.tensor(0.3, dtype=torch.float64)
    waveforms = torch.from_numpy(random.standard_normal((len(frames), (max(frames) + 1) * decimation - 1)))

    expected = torch.stack([literal(waveform, *constants, decimation, delay, differ) for waveform in waveforms])
    for clip, count in enumerate(frames):
        waveforms[clip, count * decimation :] = torch.nan
        expected[clip, count:] = 0
    waveforms, *constants = (tensor.to(device, dtype) for tensor in (waveforms, *constants))
    result = body(waveforms, torch.tensor(frames, device=device), *constants, decimation, delay, differ)

    assert result.dtype == dtype
    assert expected.max() > 1e-4
    tolerance = 1e-11 if dtype == torch.float64 else 1e-4
    torch.testing.assert_close(result.cpu().double(), expected, rtol=0, atol=tolerance * expected.max().item())


# Less than a register, exactly two, and three with the last channel in the middle one.
@pytest.mark.parametrize("channels", [5, 32, 35])
@pytest.mark.parametrize("differ", [False, True])
def test_follows_its_definition(channels, differ, device):
    check(cochleagram, channels, [9, 0, 20], 5, 2, differ, device=device)


@given(st.lists(st.integers(0, 12), max_size=3), st.integers(1, 9), st.integers(0, 2), st.integers(0, 99))
def test_follows_its_definition_for_any_framing(frames, decimation, delay, seed):
    check(cochleagram, 35, [*frames, 10], decimation, min(delay, decimation), True, seed=seed)


def arguments(device, frames=(10, 4)):
    sections = torch.full((5, 35), 0.1, dtype=torch.float64)
    sections[0, 0] = 0
    waveforms = torch.linspace(0, 1, 86, dtype=torch.float64).reshape(2, 43)
    tensors = waveforms, torch.tensor(frames), sections, sections[:4, 1:3], sections[1, 1]
    return *(tensor.to(device) for tensor in tensors), 4, 2, False


def test_stays_inside_the_batch_when_asked_for_too_many_frames(device):
    assert torch.equal(cochleagram(*arguments(device, (10**6, 4))), cochleagram(*arguments(device)))


def test_the_meta_body_gives_the_real_shape_and_type():
    real, meta = cochleagram(*arguments("cpu")), cochleagram(*arguments("meta"))
    assert (meta.shape, meta.dtype) == (real.shape, real.dtype)


def triton_follows_the_definition():
    from emotion.kernels import cochlea_triton

    check(cochlea_triton.cochleagram, 88, [2, 0, 3], 3, 2, True, torch.float32)
    check(cochlea_triton.cochleagram, 64, [4], 2, 2, False)
    check(cochlea_triton.cochleagram, 35, [8], 1, 0, True)
    check(cochlea_triton.cochleagram, 5, [3], 4, 2, True)


@needs_triton
def test_triton_body_in_the_interpreter():
    interpret(triton_follows_the_definition)


@needs_triton
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_triton_body_compiles_to_registers_alone(architecture, tmp_path):
    from emotion.kernels.cochlea_triton import kernel, specialisation

    types = dict.fromkeys(kernel.arg_names, "*fp32") | dict.fromkeys(["samples", "decimation", "delay"], "i32")
    compiled = compile_for(architecture, kernel, types | {"frames": "*i64"}, tmp_path, **specialisation(88, True))
    assert compiled.spilled == 0
    assert "bar.sync" not in compiled.ptx
    assert ".shared" not in compiled.ptx.replace(".extern .shared", "")
