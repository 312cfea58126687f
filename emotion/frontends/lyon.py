"""Lyon's passive ear model (1982), with the values of Slaney's Auditory Toolbox."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, pad

from emotion.errors import require, require_range, require_switches
from emotion.frontends import lyon_filters
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.frontends.spectra import round_half_up
from emotion.kernels.cochlea import cochleagram
from emotion.kernels.cochlea_constants import MOST_CHANNELS

#: The time constant in seconds and the target level of each gain stage.
GAIN_STAGES = ((0.64, 0.0032), (0.16, 0.0016), (0.04, 0.0008), (0.01, 0.0004))
#: The reference's smoothing filter lags by this many samples.
SMOOTHER_DELAY = 2
STREAMS = 8
FLUX_SECONDS = 0.01
#: Bounds the cochleagram's memory, and leaves room for every sample of the default channels at 16 kHz.
MOST_VALUES_A_SECOND = 2_000_000


@FRONT_ENDS.register("lyon")
class Lyon(FrontEnd):
    """A cochleagram: the firing rate at each place along the cochlea, highest frequency first, every `hop` seconds.

    `ear_quality` sets the channels' bandwidths, and `channel_step` their distance in bandwidths. `agc` switches the
    gain control, and `differ` the subtraction of neighbouring channels. `smoothing` is the time constant, in hops, of
    the low-pass filter before the output. `bands` concerns only `scale`.
    """

    sections: Tensor
    stages: Tensor
    smoother_rate: Tensor
    #: Each channel's centre in Hz.
    frequencies: Tensor
    band_weights: Tensor

    def __init__(
        self,
        sample_rate: int = 16000,
        hop: float = 0.005,
        ear_quality: float = 8.0,
        channel_step: float = 0.25,
        smoothing: float = 3.0,
        agc: bool = True,
        differ: bool = True,
        bands: int | None = 8,
    ) -> None:
        super().__init__()
        require_range("sample_rate", sample_rate, 1000, 96_000, whole=True)
        require_range("hop", hop, 1 / sample_rate, 1)
        require_range("ear_quality", ear_quality, 1, 32)
        require_range("channel_step", channel_step, 0.01, 2)
        require_range("smoothing", smoothing, 0.1, 100)
        require_switches(agc=agc, differ=differ)
        design = sample_rate, ear_quality, channel_step
        channels = lyon_filters.channel_count(*design)
        require(
            2 <= channels <= MOST_CHANNELS,
            f"At {sample_rate} Hz an ear_quality of {ear_quality} and a channel_step of {channel_step} give "
            f"{max(channels, 0)} channels, and Lyon's ear needs 2 to {MOST_CHANNELS}. A smaller step gives more.",
        )
        if bands is not None:
            require_range("bands", bands, 1, channels, whole=True)
        self.sample_rate, self.differ, self.bands = sample_rate, differ, bands
        self.shortest = self.decimation = round_half_up(hop * sample_rate)
        self.hop = self.decimation / sample_rate
        require(
            channels / self.hop <= MOST_VALUES_A_SECOND,
            f"{channels} channels every {self.hop:.3g} s pass the limit of {MOST_VALUES_A_SECOND:,} values a second. "
            "Raise hop or channel_step.",
        )
        smoothed = self.decimation > 1
        self.delay = SMOOTHER_DELAY if smoothed else 0
        smoother_rate = -math.expm1(-1 / (smoothing * self.decimation)) if smoothed else 1.0
        # These stay in float64 and are cast at each call, so that float64 input gets float64 accuracy.
        self.register_buffer("smoother_rate", torch.tensor(smoother_rate, dtype=torch.float64), persistent=False)
        self.register_buffer("stages", _gain_stages(sample_rate) * agc, persistent=False)
        self.register_buffer("sections", lyon_filters.cascade(*design), persistent=False)
        self.register_buffer("frequencies", lyon_filters.channel_frequencies(*design), persistent=False)

        centres, spreads = _typical_views(channel_step, agc, differ)
        if bands is None:
            self.declare_scaling(centres[:1].repeat(channels), spreads[:1].repeat(channels))
        else:
            self.declare_scaling(centres.repeat(bands), spreads.repeat(bands))
            self.register_buffer("band_weights", adaptive_avg_pool1d(torch.eye(channels), bands), persistent=False)
            self.flux_lag = max(1, round_half_up(FLUX_SECONDS / self.hop))
        parts = torch.arange(self.width).tensor_split(min(STREAMS, self.width))
        self.streams = tuple(tuple(part.tolist()) for part in parts)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        waveforms = waveforms.detach().to(torch.promote_types(waveforms.dtype, torch.float32))
        frames = lengths // self.decimation
        constants = (constant.to(waveforms.dtype) for constant in (self.sections, self.stages, self.smoother_rate))
        return cochleagram(waveforms, frames, *constants, self.decimation, self.delay, self.differ), frames

    def scale(self, features: Tensor) -> Tensor:
        """With z the cube root of the firing rates, three columns for each band of channels:

            level    = mean z[t, c]
            contrast = √mean |z[t, c] − z[t, c − 1]|
            flux     = √mean |z[t, c] − z[t − 10 ms, c]|

        The gain control flattens the spectrum, so levels alone say little. Contrast shows how well harmonics are
        resolved, and flux how fast they move. Where `bands` is None, the columns are z itself.
        """
        levels = features ** (1 / 3)
        if self.bands is None:
            return super().scale(levels)
        weights = self.band_weights.to(levels.dtype)
        contrast = pad(levels.diff(dim=2).abs(), (1, 0))
        flux = (levels - pad(levels, (0, 0, self.flux_lag, 0))[:, : -self.flux_lag]).abs()
        views = [levels @ weights, (contrast @ weights).sqrt(), (flux @ weights).sqrt()]
        return super().scale(torch.stack(views, dim=3).flatten(2))

    def cue_name(self, columns: Sequence[int]) -> str:
        """The range of the centre frequencies of the channels that the columns are made from."""
        if self.bands is None:
            centres = self.frequencies[list(columns)]
        else:
            centres = self.frequencies[self.band_weights[:, [column // 3 for column in columns]].sum(1) > 0]
        lowest, highest = round(float(centres.min())), round(float(centres.max()))
        return f"{lowest} to {highest} Hz" if lowest < highest else f"{lowest} Hz"


def _typical_views(channel_step: float, agc: bool, differ: bool) -> tuple[Tensor, Tensor]:
    """The centres and the spreads of level, contrast and flux on levelled speech.

    They follow from the typical firing rate, which hardly depends on the channel or on the sample rate.
    """
    rate = 4e-5 * (channel_step / 0.25) ** 0.75 if differ else 1.2e-4
    gain, widening = (1, 1) if agc else (15, 1.8)
    units = (gain * rate) ** torch.tensor([1 / 3, 1 / 6, 1 / 6])
    return units * torch.tensor([1.03, 0.27, 0.21]), units * torch.tensor([0.23, 0.08, 0.08]) * widening


def _gain_stages(sample_rate: int) -> Tensor:
    """[4, 2]: each stage's drive ε/target and retention (1 − ε)/3, with ε = 1 − exp(−1/(τ·sample_rate))."""
    seconds, targets = torch.tensor(GAIN_STAGES, dtype=torch.float64).T
    rates = -torch.expm1(-1 / (seconds * sample_rate))
    return torch.stack([rates / targets, (1 - rates) / 3], dim=1)
