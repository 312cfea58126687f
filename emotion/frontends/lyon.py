"""Lyon's passive ear model (1982), with the values of Slaney's Auditory Toolbox."""

import math

import torch
from torch import Tensor

from emotion.errors import require
from emotion.frontends import lyon_filters
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.frontends.spectra import round_half_up
from emotion.kernels.cochlea import MOST_CHANNELS, cochleagram

#: The time constant in seconds and the target level of each gain stage.
GAIN_STAGES = ((0.64, 0.0032), (0.16, 0.0016), (0.04, 0.0008), (0.01, 0.0004))
#: The reference's smoothing filter lags by this many samples.
SMOOTHER_DELAY = 2
STREAMS = 8


@FRONT_ENDS.register("lyon")
class Lyon(FrontEnd):
    """A cochleagram: the firing rate at each place along the cochlea, highest frequency first, every `hop` seconds."""

    sections: Tensor
    #: Each channel's centre in Hz.
    frequencies: Tensor

    def __init__(
        self,
        sample_rate: int = 16000,
        hop: float = 0.005,
        ear_quality: float = 8.0,
        channel_step: float = 0.25,
        smoothing: float = 3.0,
        agc: bool = True,
        differ: bool = True,
    ) -> None:
        super().__init__()
        require(
            type(sample_rate) is int and 1000 <= sample_rate <= 96_000,
            f"Lyon's ear needs a sample_rate that is a whole number from 1000 to 96000, not {sample_rate!r}.",
        )
        _require_number("hop", hop, 1 / sample_rate, 1)
        _require_number("ear_quality", ear_quality, 1, 32)
        _require_number("channel_step", channel_step, 0.01, 2)
        _require_number("smoothing", smoothing, 0.1, 100)
        for name, switch in ("agc", agc), ("differ", differ):
            require(type(switch) is bool, f"Lyon's {name} must be true or false, not {switch!r}.")
        design = sample_rate, ear_quality, channel_step
        channels = lyon_filters.channel_count(*design)
        require(
            2 <= channels <= MOST_CHANNELS,
            f"At {sample_rate} Hz an ear_quality of {ear_quality} and a channel_step of {channel_step} give "
            f"{max(channels, 0)} channels, and Lyon's ear needs 2 to {MOST_CHANNELS}. A smaller step gives more.",
        )
        self.sample_rate, self.differ = sample_rate, differ
        self.shortest = self.decimation = round_half_up(hop * sample_rate)
        self.hop = self.decimation / sample_rate
        self.stages = _gain_stages(sample_rate) if agc else [0.0, 0.0] * len(GAIN_STAGES)
        smoothed = self.decimation > 1
        self.delay = SMOOTHER_DELAY if smoothed else 0
        self.smoother_rate = -math.expm1(-1 / (smoothing * self.decimation)) if smoothed else 1.0
        self.register_buffer("sections", lyon_filters.cascade(*design), persistent=False)
        self.register_buffer("frequencies", lyon_filters.channel_frequencies(*design), persistent=False)

        self.streams = tuple(tuple(part.tolist()) for part in torch.arange(channels).chunk(STREAMS))
        self.declare_scaling([0.033] * channels, [0.012] * channels)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        waveforms = waveforms.detach().to(torch.promote_types(waveforms.dtype, torch.float32))
        frames = lengths // self.decimation
        settings = self.stages, self.decimation, self.delay, self.smoother_rate, self.differ
        return cochleagram(waveforms, frames, self.sections.to(waveforms.dtype), *settings), frames

    def scale(self, features: Tensor) -> Tensor:
        return super().scale(features ** (1 / 3))


def _gain_stages(sample_rate: int) -> list[float]:
    """ε/target and (1 − ε)/3 for each stage in turn, with ε = 1 − exp(−1/(τ·rate))."""
    stages = []
    for seconds, target in GAIN_STAGES:
        rate = -math.expm1(-1 / (seconds * sample_rate))
        stages += [rate / target, (1 - rate) / 3]
    return stages


def _require_number(name: str, value: float, least: float, most: float) -> None:
    require(
        type(value) in (int, float) and least <= value <= most,
        f"Lyon's {name} must be a number from {least:g} to {most:g}, not {value!r}.",
    )
