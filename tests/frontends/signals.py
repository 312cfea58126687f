"""Synthetic voices whose pitch is known, and ways to put sound through a module."""

import math

import pytest
import torch


def voice(seconds, hertz=(140.0, 220.0), sample_rate=16000, seed=0):
    """Syllables of decaying harmonics in faint noise, gliding between two pitches. Also the pitch at each sample."""
    samples = round(seconds * sample_rate)
    pitch = torch.logspace(*map(math.log10, hertz), samples, dtype=torch.float64)
    phase = 2 * math.pi * pitch.cumsum(0) / sample_rate
    harmonics = sum(torch.sin(number * phase) / number * (number * pitch < sample_rate / 2) for number in range(1, 20))
    syllables = 0.6 - 0.4 * torch.cos(2 * math.pi * 3 * torch.arange(samples) / sample_rate)
    noise = torch.randn(samples, generator=torch.Generator().manual_seed(seed))
    return (0.1 * harmonics * syllables + 0.001 * noise).float(), pitch


def alone(module, waveform):
    """A module's output for one waveform, cut to its length."""
    output, lengths = module(waveform[None], torch.tensor([len(waveform)], device=waveform.device))
    return output[0, : lengths[0]]


def batched(module, waveforms):
    """Its outputs for several waveforms at once, with NaN in the padding, and their lengths."""
    batch = torch.nn.utils.rnn.pad_sequence(waveforms, batch_first=True, padding_value=math.nan)
    return module(batch, torch.tensor([len(waveform) for waveform in waveforms], device=batch.device))


def decode(path, sample_rate):
    """A recording's samples. PyAV is imported only here, so that the other tests run on a machine without it."""
    pytest.importorskip("av")
    from emotion import audio

    return audio.decode(path, sample_rate)
