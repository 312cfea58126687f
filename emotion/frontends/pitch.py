"""A pitch tracker without decisions, so that a small change of the input is a small change of the output."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotion.frontends.spectra import fft_size, hann, power_spectrum, round_half_up

WINDOW_SECONDS = 0.04
LOWEST_HZ, HIGHEST_HZ = 65.0, 650.0
CANDIDATES = 128
BANDWIDTH_HZ = 1500.0


class Pitch(nn.Module):
    """Weighs candidate pitches by the autocorrelation at their periods."""

    window: Tensor
    octaves: Tensor
    to_lags: Tensor

    def __init__(self, sample_rate: int, step: int) -> None:
        super().__init__()
        self.step = step
        self.size = round_half_up(WINDOW_SECONDS * sample_rate)
        self.fft_size = fft_size(round_half_up(self.size + sample_rate / LOWEST_HZ))
        window = hann(self.size)
        octaves = torch.linspace(math.log2(LOWEST_HZ), math.log2(HIGHEST_HZ), CANDIDATES, dtype=torch.float64)
        hertz = torch.fft.rfftfreq(self.fft_size, 1 / sample_rate, dtype=torch.float64)
        hertz = hertz[hertz < BANDWIDTH_HZ]
        cosines = torch.cos(2 * math.pi * hertz[:, None] * pad(2**-octaves, (1, 0)))
        window_power = power_spectrum(window, self.fft_size, len(hertz))
        taper = 2 * window_power @ cosines - window_power[0]
        passband = torch.cos(math.pi / 2 * hertz / BANDWIDTH_HZ) * (hertz > 50)
        self.register_buffer("window", (window / window.sum()).float(), persistent=False)
        self.register_buffer("octaves", octaves.float(), persistent=False)
        self.register_buffer("to_lags", (passband[:, None] * cosines * taper[0] / taper).float(), persistent=False)

    def forward(self, waveforms: Tensor, inside: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Pitch in octaves above 1 Hz, voicing and periodicity, each [batch, time, 1]. `inside` masks the frames."""
        windowed = waveforms.unfold(1, self.size, self.step) * self.window
        lags = power_spectrum(windowed, self.fft_size, len(self.to_lags)) @ self.to_lags
        correlation = lags[..., 1:] / (lags[..., :1] + 3e-6) * inside
        periodicity = correlation.amax(2, keepdim=True)
        voicing = torch.sigmoid(15 * (periodicity - 0.6)) * inside

        salience = smooth(correlation, 1) + 0.06 * self.octaves
        typical = _weighted_mean(torch.softmax(40 * salience, 2) @ self.octaves[:, None], voicing)
        salience = salience - 0.15 * (self.octaves - typical).square()
        raw = torch.softmax(40 * salience, 2) @ self.octaves[:, None]

        weight = voicing.square()
        sums = torch.cat([weight * (raw - typical), weight], 2)
        sums = sums + 0.02 * smooth(sums, 12)
        return typical + sums[..., :1] / (sums[..., 1:] + 1e-4), voicing, periodicity


def smooth(sequences: Tensor, reach: int) -> Tensor:
    """The mean of the frames within `reach` of each, with zeros beyond the ends."""
    return nn.functional.avg_pool2d(pad(sequences, (0, 0, reach, reach))[:, None], (2 * reach + 1, 1), 1)[:, 0]


def _weighted_mean(sequences: Tensor, weights: Tensor) -> Tensor:
    return (sequences * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1e-9)
