"""A pitch tracker that takes no decisions, so that a small change of its input is a small change of its output."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotion.frontends.spectra import hann, power_spectrum
from emotion.ragged import valid

LOWEST_HZ, HIGHEST_HZ, CANDIDATES = 65.0, 650.0, 96
#: The tracker works at about 4 kHz: 40 samples a hop, and windows of four hops.
HOP, WINDOW, FFT_SIZE = 40, 160, 256
BANDWIDTH_HZ = 1500.0
#: Frames whose power is not well above this are aperiodic: about 30 dB under levelled speech's loudest.
QUIET = 3e-6
#: The periodicity at which a frame is half voiced, and how quickly that changes.
VOICED, VOICING_SLOPE = 0.6, 15.0
#: A period's multiples correlate as well as it does, so each octave up earns this much correlation.
OCTAVE_BONUS = 0.06
#: The correlation that a candidate loses for each squared octave from the utterance's typical pitch.
OUTLIER_COST = 0.15
SHARPNESS = 40.0
#: Unvoiced frames take their pitch from voiced ones within this many frames.
GAP_REACH = 12


class Track(NamedTuple):
    """The pitch tracker's output. Each field is [batch, time, 1]."""

    #: log₂ of the pitch in Hz.
    octaves: Tensor
    #: From 0 to 1, and 0 after an item's end.
    voicing: Tensor
    #: The highest normalised autocorrelation.
    periodicity: Tensor


class Pitch(nn.Module):
    """The mean of candidate pitches, weighted by a softmax of the autocorrelation at their periods.

    Frame t is centred where a frame of `window` samples that starts at t·`step` is. Padding must hold zeros.
    """

    decimator: Tensor
    taper: Tensor
    candidates: Tensor
    to_lags: Tensor

    def __init__(self, sample_rate: int, window: int, step: int) -> None:
        super().__init__()
        self.step = step
        margin = step // 10
        overhang = WINDOW // HOP * step + 2 * margin - window
        self.overhang = (overhang // 2, overhang - overhang // 2)
        candidates = torch.linspace(math.log2(LOWEST_HZ), math.log2(HIGHEST_HZ), CANDIDATES, dtype=torch.float64)
        for name, constant in {
            "decimator": _decimator(step, margin),
            "taper": hann(WINDOW) / hann(WINDOW).sum(),
            "candidates": candidates,
            "to_lags": _to_lags(pad(2**-candidates, (1, 0)), sample_rate * HOP / step),
        }.items():
            self.register_buffer(name, constant.float(), persistent=False)

    def forward(self, waveforms: Tensor, frames: Tensor) -> Track:
        hops = pad(waveforms, self.overhang).unfold(1, len(self.decimator), self.step)
        decimated = (hops.contiguous() @ self.decimator).flatten(1)
        lags = power_spectrum(decimated.unfold(1, WINDOW, HOP) * self.taper, FFT_SIZE) @ self.to_lags
        inside = valid(frames, lags.shape[1])[..., None]
        correlation = lags[..., 1:] * (inside / (lags[..., :1] + QUIET))
        periodicity = correlation.amax(2, keepdim=True)
        voicing = torch.sigmoid(VOICING_SLOPE * (periodicity - VOICED)) * inside

        padded = pad(correlation, (0, 0, 1, 1))
        salience = (padded[:, :-2] + correlation + padded[:, 2:]) / 3 + OCTAVE_BONUS * self.candidates
        typical = voiced_mean(self._choose(salience), voicing)
        measured = self._choose(salience - OUTLIER_COST * (self.candidates - typical).square())
        return Track(typical + _bridge_gaps(measured - typical, voicing.square()), voicing, periodicity)

    def _choose(self, salience: Tensor) -> Tensor:
        return torch.softmax(SHARPNESS * salience, 2) @ self.candidates[:, None]


def voiced_mean(sequences: Tensor, voicing: Tensor) -> Tensor:
    """[batch, time, width] -> [batch, 1, width], each frame weighted by its voicing."""
    return (sequences * voicing).sum(1, keepdim=True) / voicing.sum(1, keepdim=True).clamp(min=1e-9)


def _bridge_gaps(values: Tensor, trust: Tensor) -> Tensor:
    """Trusted values stay. The others become the mean of trusted ones nearby, or zero where there are none."""
    sums = torch.cat([trust * values, trust], 2)
    nearby = pad(sums, (0, 0, GAP_REACH, GAP_REACH)).unfold(1, 2 * GAP_REACH + 1, 1).mean(3)
    sums = sums + 0.02 * nearby
    return sums[..., :1] / (sums[..., 1:] + 1e-4)


def _decimator(step: int, margin: int) -> Tensor:
    """A windowed sinc that turns one hop, with `margin` samples on either side, into `HOP` samples."""
    centres = margin + (torch.arange(HOP, dtype=torch.float64) + 0.5) * step / HOP
    distance = torch.arange(step + 2 * margin)[:, None] + 0.5 - centres
    weights = torch.sinc(distance * HOP / step) * torch.cos(math.pi / 2 * distance / margin).square()
    weights *= distance.abs() < margin
    return weights / weights.sum(0)


def _to_lags(periods: Tensor, rate: float) -> Tensor:
    """[bins, periods]: from a power spectrum to its band-passed autocorrelation, divided by the window's own."""
    hertz = torch.fft.rfftfreq(FFT_SIZE, 1 / rate, dtype=torch.float64)[:, None]
    cosines = torch.cos(2 * math.pi * hertz * periods)
    window_power = power_spectrum(hann(WINDOW), FFT_SIZE)
    window_lags = 2 * window_power @ cosines - window_power[0]
    passband = torch.cos(math.pi / 2 * hertz / BANDWIDTH_HZ) * (hertz > 50) * (hertz < BANDWIDTH_HZ)
    return passband * cosines * window_lags[0] / window_lags
