"""RASTA-PLP cepstra (Hermansky and Morgan, 1994), with the values of Ellis's rastamat."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotion.errors import require, require_range, require_switches
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.frontends.cue_names import cepstral_name
from emotion.frontends.spectra import (
    band_powers,
    count_frames,
    fft_size,
    hann,
    power_spectrum,
    round_half_up,
)
from emotion.kernels.precision import without_autocast
from emotion.ragged import zero_padding

POLE = 0.94
COMPRESSION = 0.33
LIFTER = 0.6
#: rastamat works on 16-bit sample values, and its floor is relative to them.
FULL_SCALE = 32768
#: A band's log energy in levelled speech, before the RASTA filter centres it on zero.
TYPICAL_LOG_BAND = 18.0


@FRONT_ENDS.register("rasta_plp")
class RastaPLP(FrontEnd):
    """The cepstrum c₀ … c_order of an all-pole model of the auditory spectrum, over 25 ms every 10 ms.

    `rasta` band-passes each band's log energy over time, which removes a fixed channel; without it this is plain PLP.
    `stream_width` is the number of neighbouring columns that drive one reservoir, and None puts them all in one stream.
    """

    exportable = True
    window: Tensor
    bark_weights: Tensor
    loudness_to_lags: Tensor
    lifter: Tensor

    def __init__(
        self, sample_rate: int = 16000, order: int = 20, rasta: bool = True, stream_width: int | None = 4
    ) -> None:
        super().__init__()
        require_range("sample_rate", sample_rate, 1000, 384_000, whole=True)
        centres = band_centres(sample_rate)
        bands = len(centres)
        require_range(f"At {sample_rate} Hz there are {bands} Bark bands, so order", order, 1, bands - 1, whole=True)
        require_switches(rasta=rasta)
        self.sample_rate, self.order, self.rasta = sample_rate, order, rasta
        self.shortest = round_half_up(0.025 * sample_rate)
        self.step = round_half_up(0.010 * sample_rate)
        self.hop = self.step / sample_rate

        # These stay in float64 and are cast at each call, so that float64 input gets float64 accuracy.
        self.register_buffer("window", FULL_SCALE * hann(self.shortest), persistent=False)
        self.register_buffer(
            "bark_weights", bark_weights(centres, sample_rate, fft_size(self.shortest)), persistent=False
        )
        self.register_buffer("loudness_to_lags", _loudness_to_lags(centres, order), persistent=False)
        self.register_buffer("lifter", torch.arange(1, order + 1, dtype=torch.float64) ** LIFTER, persistent=False)

        # Speech varies around the cepstrum of equal bands, and each coefficient less than the one before.
        flat = torch.full((1, 1, len(centres)), 0.0 if rasta else TYPICAL_LOG_BAND)
        spread = [0.65, *(max(0.05, 0.3 * math.exp(-index / 11)) for index in range(1, order + 1))]
        self.declare_scaling(self._cepstra(flat).flatten(), torch.tensor(spread) * (1.0 if rasta else 1.4))
        self.declare_streams(stream_width)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames = count_frames(lengths, self.shortest, self.step)
        with without_autocast(waveforms.device):
            return zero_padding(self._cepstra(self._log_bands(waveforms)), frames), frames

    def spectrum(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The model's spectrum σ²/|A|² at each of `band_centres`, as [batch, time, bands], and the frame counts."""
        frames = count_frames(lengths, self.shortest, self.step)
        polynomial, error = self._all_pole_model(self._log_bands(waveforms))
        response = power_spectrum(polynomial.permute(1, 2, 0), 2 * (self.bark_weights.shape[1] - 1))
        return zero_padding(error[0, ..., None] / response, frames), frames

    def cue_name(self, columns: Sequence[int]) -> str:
        return "modulation of " * self.rasta + cepstral_name(columns)

    def _log_bands(self, waveforms: Tensor) -> Tensor:
        require(waveforms.shape[1] >= self.shortest, f"RASTA-PLP needs at least {self.shortest} samples.")
        weights = self.bark_weights.to(waveforms.dtype)
        floor = self.shortest * weights.sum(0)
        log_bands = (band_powers(waveforms, self.window.to(waveforms.dtype), self.step, weights) + floor).log()
        return rasta_filter(log_bands) if self.rasta else log_bands

    def _all_pole_model(self, log_bands: Tensor) -> tuple[Tensor, Tensor]:
        lags = (COMPRESSION * log_bands).exp() @ self.loudness_to_lags.to(log_bands.dtype)
        return _levinson(lags.permute(2, 0, 1).contiguous())

    def _cepstra(self, log_bands: Tensor) -> Tensor:
        polynomial, error = self._all_pole_model(log_bands)
        liftered = _cepstrum(polynomial) * self.lifter.to(error.dtype)[:, None, None]
        return torch.cat([error.log(), liftered]).permute(1, 2, 0)


def band_centres(sample_rate: int) -> Tensor:
    """Frequencies in Hz from 0 to half the rate, evenly spaced and at most one Bark apart."""
    top = 6 * math.asinh(sample_rate / 2 / 600)
    return 600 * torch.sinh(torch.linspace(0, top, math.ceil(top) + 1, dtype=torch.float64) / 6)


def bark_weights(centres: Tensor, sample_rate: int, size: int) -> Tensor:
    """[bins, bands]: 10^min(0, δ + ½, −2.5·(δ − ½)) for a bin that lies δ Bark above a band's centre."""
    frequencies = torch.fft.rfftfreq(size, 1 / sample_rate, dtype=torch.float64)
    distance = 6 * (torch.asinh(frequencies[:, None] / 600) - torch.asinh(centres / 600))
    exponent = torch.minimum(distance + 0.5, -2.5 * (distance - 0.5)).clamp(max=0)
    # Weights too small to matter would be denormal in float32, and slow.
    return torch.where(exponent > -30, 10**exponent, 0.0)


def rasta_filter(bands: Tensor) -> Tensor:
    """y[t] = 0.94·y[t−1] + 0.2·(x[t] − x[t−4]) + 0.1·(x[t−1] − x[t−3]) along dimension 1, and 0 for t < 4."""
    slope = 0.2 * (bands - _delay(bands, 4)) + 0.1 * _delay(bands - _delay(bands, 2), 1)
    filtered = slope * (torch.arange(bands.shape[1], device=bands.device) >= 4)[:, None]
    # Each pass doubles the reach of the recursion. After nine, what is left out is 0.94⁵¹² ≈ 10⁻¹⁴.
    for reach in (1, 2, 4, 8, 16, 32, 64, 128, 256):
        filtered = torch.add(filtered, _delay(filtered, reach), alpha=POLE**reach)
    return filtered


def _delay(sequences: Tensor, frames: int) -> Tensor:
    return pad(sequences, (0, 0, frames, 0))[:, :-frames]


def _loudness_to_lags(centres: Tensor, order: int) -> Tensor:
    """[bands, order + 1]: weights bands for equal loudness, copies the edge bands' neighbours, and inverts the DFT."""
    bands = len(centres)
    squared = centres.square()
    loudness = (squared / (squared + 1.6e5)) ** 2 * (squared + 1.44e6) / (squared + 9.61e6)
    spectra = torch.diag(loudness**COMPRESSION)[:, torch.arange(bands).clamp(1, bands - 2)]
    return torch.fft.irfft(spectra)[:, : order + 1]


def _levinson(lags: Tensor) -> tuple[Tensor, Tensor]:
    """The prediction polynomial 1, a₁ … a_p and its error σ², from the autocorrelation r₀ … r_p along dimension 0."""
    error = lags[:1]
    polynomial, zero = torch.ones_like(error), torch.zeros_like(error)
    for order in range(1, len(lags)):
        extended = torch.cat([polynomial, zero])
        mirrored = extended.flip(0)
        residual = (mirrored * lags[: order + 1]).sum(0, keepdim=True)
        reflection = residual / error
        polynomial = extended.addcmul(reflection, mirrored, value=-1)
        error = error.addcmul(reflection, residual, value=-1)
    return polynomial, error


def _cepstrum(polynomial: Tensor) -> Tensor:
    """c₁ … c_p along dimension 0, by l·c_l = −l·a_l − Σ_{0<j<l} a_j·(l − j)·c_{l−j}."""
    orders = torch.arange(1, len(polynomial), device=polynomial.device)[:, None, None]
    driving = -orders * polynomial[1:]
    newest_first = driving[:1]
    for known in range(1, len(driving)):
        newest = driving[known] - (polynomial[1 : known + 1] * newest_first).sum(0, keepdim=True)
        newest_first = torch.cat([newest, newest_first])
    return newest_first.flip(0) / orders
