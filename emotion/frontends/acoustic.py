"""The default front end: prosody, spectral shape and spectral change, as narrow streams."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotion.errors import require
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.frontends.pitch import Pitch
from emotion.frontends.rasta_plp import rasta_filter
from emotion.frontends.spectra import cosine_basis, count_frames, fft_size, hann, power_spectrum, round_half_up
from emotion.ragged import mean_over_time, valid, zero_padding

BANDS = 32
FLOOR = 1e-10
WIDTHS = (5, 5, 13, 5, 8, 8, 8, 8)
CENTRE = [
    7.55,
    0.66,
    0.68,
    -8.86,
    -0.0,
    0.0,
    0.66,
    0.68,
    -8.86,
    -0.0,
    -15.08,
    0.83,
    0.13,
    0.26,
    -0.07,
    -0.06,
    -0.13,
    -0.12,
    -0.07,
    -0.01,
    -0.03,
    -0.06,
    -0.01,
    0.0,
    0.0,
    0.0,
    -0.0,
    -0.0,
    -0.0,
    0.07,
    -0.01,
    -0.0,
    0.01,
    0.01,
    0.0,
    0.0,
    -10.64,
    -11.25,
    -13.2,
    -13.4,
    -13.77,
    -13.79,
    -14.36,
    -15.21,
    0.0,
    -0.0,
    -0.0,
    -0.0,
    -0.01,
    -0.01,
    -0.01,
    -0.01,
    0.64,
    0.79,
    0.73,
    0.75,
    0.72,
    0.71,
    0.71,
    0.67,
]
SPREAD = [
    0.63,
    0.43,
    0.34,
    3.3,
    0.1,
    0.31,
    0.43,
    0.34,
    3.3,
    0.86,
    2.8,
    1.0,
    0.63,
    0.49,
    0.41,
    0.33,
    0.31,
    0.25,
    0.25,
    0.22,
    0.21,
    0.2,
    0.2,
    2.7,
    0.94,
    0.54,
    0.44,
    0.35,
    2.0,
    0.76,
    0.44,
    0.35,
    0.29,
    0.23,
    0.22,
    0.17,
    3.8,
    4.0,
    3.8,
    3.6,
    3.3,
    3.4,
    3.3,
    3.2,
    0.92,
    1.1,
    0.99,
    1.0,
    1.0,
    1.0,
    1.0,
    1.0,
    0.67,
    0.75,
    0.67,
    0.71,
    0.71,
    0.74,
    0.74,
    0.71,
]


@FRONT_ENDS.register("acoustic")
class Acoustic(FrontEnd):
    """Frames of 25 ms every 10 ms."""

    window: Tensor
    mel_weights: Tensor
    cosines: Tensor

    def __init__(self, sample_rate: int = 16000) -> None:
        super().__init__()
        self.sample_rate = sample_rate
        self.shortest = round_half_up(0.025 * sample_rate)
        self.step = round_half_up(0.010 * sample_rate)
        self.hop = self.step / sample_rate
        self.fft_size = fft_size(self.shortest)
        self.pitch = Pitch(sample_rate, self.step)
        window = hann(self.shortest)
        self.register_buffer("window", (window / window.sum()).float(), persistent=False)
        self.register_buffer("mel_weights", _mel_weights(sample_rate, self.fft_size).float(), persistent=False)
        self.register_buffer("cosines", cosine_basis(BANDS, 13).float() / BANDS, persistent=False)
        self.streams = tuple(tuple(columns.tolist()) for columns in torch.arange(sum(WIDTHS)).split(WIDTHS))
        self.declare_scaling(CENTRE, SPREAD)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        require(waveforms.shape[1] >= self.shortest, f"The acoustic front end needs at least {self.shortest} samples.")
        waveforms = torch.where(valid(lengths, waveforms.shape[1]), waveforms, 0.0)
        frames = count_frames(lengths, self.shortest, self.step)
        windowed = waveforms.unfold(1, self.shortest, self.step) * self.window
        mel = power_spectrum(windowed, self.fft_size) @ self.mel_weights + FLOOR
        inside = valid(frames, mel.shape[1])[..., None]
        margin = self.pitch.size - self.shortest
        pitch, voicing, periodicity = self.pitch(pad(waveforms, (margin // 2, margin - margin // 2)), inside)

        log_mel = mel.log()
        energy = mel.sum(2, keepdim=True).log()
        cepstra = log_mel @ self.cosines
        broad = mel.unflatten(2, (8, -1)).sum(3).log()
        streams = [
            [pitch, voicing, periodicity, energy, _slope(pitch, frames)],
            [pitch - mean_over_time(pitch, frames)[:, None], voicing, periodicity, energy, _slope(energy, frames)],
            [cepstra],
            [cepstra[..., :5] - mean_over_time(cepstra[..., :5], frames)[:, None]],
            [rasta_filter(cepstra[..., :8])],
            [broad],
            [_slope(broad, frames)],
            [_slope(log_mel, frames).abs().unflatten(2, (8, -1)).mean(3)],
        ]
        return zero_padding(torch.cat([part for stream in streams for part in stream], 2), frames), frames


def _slope(sequences: Tensor, frames: Tensor) -> Tensor:
    """Half the change from the frame before to the frame after. An item's end frames stand in for those beyond."""
    time = torch.arange(sequences.shape[1], device=frames.device)
    after = torch.minimum(time + 1, (frames[:, None] - 1).clamp(min=0))[..., None].expand_as(sequences)
    return (sequences.gather(1, after) - sequences[:, (time - 1).clamp(min=0)]) / 2


def _mel_weights(sample_rate: int, size: int) -> Tensor:
    mels = torch.log1p(torch.fft.rfftfreq(size, 1 / sample_rate, dtype=torch.float64) / 700)
    low, high = torch.log1p(torch.tensor([50, min(7200, 0.45 * sample_rate)]) / 700)
    position = (mels - low) / (high - low) * (BANDS + 1)
    return (1 - (position[:, None] - torch.arange(1, BANDS + 1)).abs()).clamp(min=0)
