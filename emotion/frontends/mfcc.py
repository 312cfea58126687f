"""Mel-frequency cepstral coefficients, as Praat computes them."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from emotion.errors import require, require_range, require_switches
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.frontends.cue_names import cepstral_name
from emotion.frontends.spectra import cosine_basis, fft_size, power_spectrum, round_half_up
from emotion.kernels.precision import without_autocast
from emotion.ragged import valid, zero_padding

#: The power at 0 dB, and the level that Praat gives a band with no power at all.
REFERENCE_POWER = 4e-10
SILENCE_DECIBELS = -300.0
#: Scaled features stay within this many deviations. Digital silence would lie some thirty away.
SCALED_LIMIT = 5.0
#: The spectrum of a typical frame of levelled speech: frequency (Hz) to density (dB of full scale² per Hz).
TYPICAL_SPECTRUM = {0: -83, 200: -73, 500: -77, 900: -87, 3400: -95, 7000: -105, 20000: -125}
#: The most numbers in the filter bank, which a model file's settings could otherwise make huge.
LARGEST_BANK = 2_000_000
#: Samples in the frames of one transform. On the CPU, they fit in the cache.
CPU_SAMPLES, GPU_SAMPLES = 2**17, 2**25


@FRONT_ENDS.register("mfcc")
class MFCC(FrontEnd):
    """Praat's "To MFCC": cₗ = Σⱼ Vⱼ·cos(π·l·(j + ½)/M), where Vⱼ is the level in decibels of mel band j out of M.

    The columns are c₀ to cₙ, where n is `coefficients` but at most M − 1. With `paper_columns` they are c₁ to cₙ with
    no such limit. As in Praat, the Gaussian window lasts twice `window` seconds, and the filters are placed in mel.
    """

    exportable = True
    taper: Tensor
    filters: Tensor
    cosines: Tensor

    def __init__(
        self,
        sample_rate: int = 16000,
        coefficients: int = 24,
        window: float = 0.015,
        hop: float = 0.005,
        first_filter: float = 100.0,
        filter_spacing: float = 100.0,
        upper_limit: float | None = None,
        paper_columns: bool = False,
        stream_width: int | None = 5,
    ) -> None:
        super().__init__()
        require_range("sample_rate", sample_rate, 1000, 384_000, whole=True)
        require_range("coefficients", coefficients, 1, 1000, whole=True)
        require_range("window", window, 0.002, 0.5)
        require_range("hop", hop, 0.001, 1)
        require_range("filter_spacing", filter_spacing, 10, 1000)
        require_range("first_filter", first_filter, filter_spacing, 10_000)
        if upper_limit is not None:
            require_range("upper_limit", upper_limit, first_filter, 10_000)
        require_switches(paper_columns=paper_columns)
        self.sample_rate, self.window, self.hop = sample_rate, window, hop
        self.has_level = not paper_columns
        size = round_half_up(2 * window * sample_rate)
        self.shortest = next(samples for samples in (size, size + 1) if self._count_frames(samples) > 0)

        top = min(_mel(sample_rate / 2), upper_limit or math.inf)
        bands = round_half_up((top - first_filter) / filter_spacing)
        require(bands >= 2, f"MFCC needs room for two filters below {top:.0f} mel. Lower first_filter.")
        bins = fft_size(size) // 2 + 1
        require(
            bins * bands <= LARGEST_BANK,
            f"MFCC's {bands} filters over {bins:,} frequencies pass the limit of {LARGEST_BANK:,} weights. "
            "Lower window or sample_rate, or raise filter_spacing.",
        )
        corners = first_filter + filter_spacing * torch.arange(-1, bands + 1, dtype=torch.float64)
        filters = _filter_bank(_hertz(corners), sample_rate, fft_size(size))
        filters /= fft_size(size) * sample_rate * 2 * window * _gaussian_mean_square(size) * REFERENCE_POWER
        orders = torch.arange(1, coefficients + 1) if paper_columns else torch.arange(min(coefficients + 1, bands))
        cosines = cosine_basis(bands, coefficients + 1)[:, orders]

        self.register_buffer("taper", pad(_gaussian(size), (0, fft_size(size) - size)), persistent=False)
        self.register_buffer("filters", filters, persistent=False)
        self.register_buffer("cosines", cosines, persistent=False)
        self.declare_scaling(self._typical_levels() @ cosines, _typical_spread(orders, bands))
        self.declare_streams(stream_width)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        batch, samples = waveforms.shape
        require(samples >= self.shortest, f"MFCC needs at least {self.shortest} samples.")
        centres, frames = self.frame_times(lengths, self._room_for_frames(samples))
        # Praat reads zeros beyond the signal, by one sample at most.
        padded = pad(torch.where(valid(lengths, samples), waveforms, 0.0), (1, len(self.taper)))
        rows = torch.arange(batch, device=lengths.device)[:, None] * padded.shape[1]
        starts = rows + (self._first_samples(centres) + 1).clamp(0, samples)
        with without_autocast(waveforms.device):
            power = self._band_power(padded.flatten(), starts.flatten())
        cepstra = (_decibels(power.double()) @ self.cosines.double()).to(waveforms.dtype)
        return zero_padding(cepstra.reshape(batch, -1, self.width), frames), frames

    def scale(self, features: Tensor) -> Tensor:
        scaled = super().scale(features)
        if self.has_level:
            # Far below speech, as in a gated pause, the spectrum's shape is only that of rounding noise.
            level, shape = scaled[..., :1], scaled[..., 1:]
            scaled = torch.cat([level, shape * (level + SCALED_LIMIT + 1).clamp(0, 1)], dim=-1)
        return scaled.clamp(-SCALED_LIMIT, SCALED_LIMIT)

    def cue_name(self, columns: Sequence[int]) -> str:
        return cepstral_name([column + (not self.has_level) for column in columns])

    def frame_times(self, lengths: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The centres [batch, count] of each item's first frames in seconds, and how many frames it has.

        Frames often begin exactly between two samples, where the last bit decides. So this and `_first_samples` keep
        to Praat's order of operations, in float64.
        """
        period, window, hop = self._exact_settings(lengths.device)
        duration = period * lengths.double()
        frames = (((duration - 2 * window) / hop).floor() + 1).clamp(min=0)
        first = (0.5 * duration - 0.5 * (frames * hop)) + 0.5 * hop
        return first[:, None] + torch.arange(count, device=lengths.device).double() * hop, frames.long()

    def _first_samples(self, centres: Tensor) -> Tensor:
        period, window, _ = self._exact_settings(centres.device)
        return (((((centres - window) - 0.5 * period) / period) + 1) + 0.5).floor().long() - 1

    def _exact_settings(self, device: torch.device) -> Tensor:
        # Export would round plain numbers to float32, as `.float()` would a buffer, and CUDA divides by them inexactly.
        settings = torch.tensor([1 / self.sample_rate, self.window, self.hop], dtype=torch.float64)
        return settings.to(device, non_blocking=True)

    def _count_frames(self, samples: int) -> int:
        return math.floor((1 / self.sample_rate * samples - 2 * self.window) / self.hop) + 1

    def _room_for_frames(self, samples: int) -> int:
        if not torch.compiler.is_exporting():
            return self._count_frames(samples)
        # A graph's shapes follow from whole numbers alone. This bound may leave a frame of padding.
        return (samples - self.shortest + 1) * 2**16 // math.floor(self.hop * self.sample_rate * 2**16) + 1

    def _band_power(self, signal: Tensor, starts: Tensor) -> Tensor:
        """[frames, bands] for the frames that begin at `starts`. A GPU sums in float64, which TF32 leaves alone."""
        size, taper = len(self.taper), self.taper.to(signal.dtype)
        filters = self.filters.to(signal.dtype if signal.is_cpu else torch.float64)

        def analyse(frames: Tensor) -> Tensor:
            return power_spectrum(frames.mul_(taper), size).to(filters.dtype) @ filters

        if torch.compiler.is_exporting():  # ONNX has no views, so it would copy a frame for every sample.
            return analyse(signal[starts[:, None] + torch.arange(size, device=starts.device)])
        every_frame = signal.unfold(0, size, 1)
        at_once = max((CPU_SAMPLES if signal.is_cpu else GPU_SAMPLES) // size, 1)
        return torch.cat([analyse(every_frame.index_select(0, some)) for some in starts.split(at_once)])

    def _typical_levels(self) -> Tensor:
        frequencies = np.fft.rfftfreq(len(self.taper), 1 / self.sample_rate)
        decibels = np.interp(frequencies, list(TYPICAL_SPECTRUM), list(TYPICAL_SPECTRUM.values()))
        power = torch.from_numpy(10 ** (decibels / 10)) * self.sample_rate * self.taper.square().sum()
        return _decibels(power @ self.filters)


def _typical_spread(orders: Tensor, bands: int) -> Tensor:
    """The deviation of cₗ on levelled speech, by a curve fitted once. Orders beyond `bands` mirror those below."""
    mirrored = bands - (orders % (2 * bands) - bands).abs()
    return 13.5 * bands / (1 + 1.6 * mirrored)


def _decibels(power: Tensor) -> Tensor:
    return torch.where(power == 0, SILENCE_DECIBELS, 10 * power.log10())


def _mel(hertz: float) -> float:
    return 2595 * math.log10(1 + hertz / 700)


def _hertz(mel: Tensor) -> Tensor:
    return 700 * (10 ** (mel / 2595) - 1)


def _filter_bank(corners: Tensor, sample_rate: int, size: int) -> Tensor:
    """[bins, bands]: each band rises from one corner (Hz) to its peak at the next, and is back to 0 at the third."""
    frequencies = torch.fft.rfftfreq(size, 1 / sample_rate, dtype=torch.float64)
    ramps = (frequencies[:, None] - corners[:-1]) / corners.diff()
    triangles = torch.minimum(ramps[:, :-1], 1 - ramps[:, 1:]).clamp(min=0)
    triangles[1:-1] *= 2  # These bins stand for the negative frequencies too.
    return triangles


def _gaussian(size: int) -> Tensor:
    """h[i] = (exp(−48·((i − (size − 1)/2)/(size + 1))²) − e⁻¹²)/(1 − e⁻¹²)."""
    position = (torch.arange(size, dtype=torch.float64) - (size - 1) / 2) / (size + 1)
    edge = math.exp(-12)
    return (torch.exp(-48 * position.square()) - edge) / (1 - edge)


def _gaussian_mean_square(size: int) -> float:
    """The mean of h² between the first sample and the last. Praat takes the integral, not the sum."""
    edge, reach = math.exp(-12), math.sqrt(12) * (size - 1) / (size + 1)
    square = math.sqrt(6 * math.pi) * math.erf(math.sqrt(2) * reach)
    cross = 4 * math.sqrt(3 * math.pi) * edge * math.erf(reach)
    return ((size + 1) * (square - cross) / (24 * (size - 1)) + edge**2) / (1 - edge) ** 2
