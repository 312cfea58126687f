"""The design of Lyon's cascade of second-order sections, after Slaney's Auditory Toolbox."""

import math

import torch
from torch import Tensor

#: Bandwidths are about constant below this frequency, in Hz, and proportional to frequency above it.
BREAK_FREQUENCY = 1000.0
PRE_EMPHASIS_CORNER = 300.0
#: A section's notch lies this many channel steps above its resonance, and has this many times its quality.
NOTCH_OFFSET = 1.5
NOTCH_SHARPNESS = 5.0


def channel_count(sample_rate: int, quality: float, step: float) -> int:
    """How many channels fit above E/√(4Q² − 1), where a resonance stops ringing."""
    top = _top_frequency(sample_rate, quality, step)
    span = math.asinh(top / BREAK_FREQUENCY) - math.asinh(1 / math.sqrt(4 * quality**2 - 1))
    return math.floor(quality / step * span)


def channel_frequencies(sample_rate: int, quality: float, step: float) -> Tensor:
    """f_k = E·sinh(asinh(f_top/E) − k·step/Q) in Hz for k = 1, 2, …: descending, `step` bandwidths apart."""
    top = _top_frequency(sample_rate, quality, step)
    places = torch.arange(1, channel_count(sample_rate, quality, step) + 1, dtype=torch.float64)
    return BREAK_FREQUENCY * torch.sinh(math.asinh(top / BREAK_FREQUENCY) - places * step / quality)


def cascade(sample_rate: int, quality: float, step: float) -> Tensor:
    """[5, 2 + channels] in float64: b0, b1, b2, a1 and a2 of the two front sections and of each channel's."""
    centres = channel_frequencies(sample_rate, quality, step)
    bandwidths = torch.hypot(centres, centres.new_tensor(BREAK_FREQUENCY)) / quality
    notches = centres + NOTCH_OFFSET * step * bandwidths
    zeros = _resonance(notches / sample_rate, NOTCH_SHARPNESS * notches / bandwidths)
    poles = _resonance(centres / sample_rate, centres / bandwidths)
    ratios = centres[:-1] / centres[1:]
    zeros *= (torch.cat([ratios[:1], ratios]) * poles.sum(1) / zeros.sum(1))[:, None]  # Sets the gain at 0 Hz.

    top = centres.new_tensor([_top_frequency(sample_rate, quality, step)])
    front_zeros = centres.new_tensor([[0, 1, -math.exp(-2 * math.pi * PRE_EMPHASIS_CORNER / sample_rate)], [1, 0, -1]])
    front_poles = torch.cat(
        [centres.new_tensor([[1, 0, 0]]), _resonance(top / sample_rate, centres[0] / bandwidths[0])]
    )
    front_zeros *= (_gain_at_quarter_rate(front_poles) / _gain_at_quarter_rate(front_zeros))[:, None]

    numerators, denominators = torch.cat([front_zeros, zeros]), torch.cat([front_poles, poles])
    return torch.cat([numerators.T, denominators.T[1:]])


def _top_frequency(sample_rate: int, quality: float, step: float) -> float:
    nyquist = sample_rate / 2
    return nyquist - step / 2 * math.hypot(nyquist, BREAK_FREQUENCY) / quality


def _resonance(cycles_per_sample: Tensor, quality: Tensor) -> Tensor:
    """Rows 1, −2ρ·cos θ, ρ², with ρ = exp(−πf/q) and θ = 2πf·√(1 − 1/(4q²))."""
    radius = torch.exp(-math.pi * cycles_per_sample / quality)
    angle = 2 * math.pi * cycles_per_sample * torch.sqrt(1 - 1 / (4 * quality**2))
    return torch.stack([torch.ones_like(radius), -2 * radius * torch.cos(angle), radius**2], dim=1)


def _gain_at_quarter_rate(polynomials: Tensor) -> Tensor:
    return torch.hypot(polynomials[:, 0] - polynomials[:, 2], polynomials[:, 1])
