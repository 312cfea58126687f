"""Finds the blocks of a recording that hold its sound, as against its background and its clicks."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, max_pool1d

from emotion.frontends.spectra import hann

BLOCK_SECONDS = 0.01
#: Hertz. Rumble and mains hum lie under the lowest band.
BAND_EDGES = (300, 600, 1200, 2400, 4000, 7000)
#: A sound is sustained if it lasts 2·3 + 1 blocks, and it is background if it lasts 2·50 + 1.
SUSTAINED_REACH, BACKGROUND_REACH = 3, 50
#: A band must rise this far above its background.
RISE_DECIBELS = 12.0
#: What rises above the background counts down to this far under the most that does.
RANGE_DECIBELS = 30.0
#: Sound within this much of the loudest always counts, so that a steady one is not taken for its own background.
LOUD_DECIBELS = 6.0
#: A click is this much louder than all that is sustained.
CLICK_DECIBELS = 10.0


class Activity(nn.Module):
    """`forward(blocks [batch, count, samples], gains, inside) -> active`, of which the others are [batch, count].

    A block is active where sustained sound stands out from the background in any band. The background is the level
    that a band keeps up for a second, so it may change along the recording. With no sustained sound, all are active.
    """

    basis: Tensor
    bands: Tensor

    def __init__(self, sample_rate: int) -> None:
        super().__init__()
        size = round(BLOCK_SECONDS * sample_rate)
        hertz = torch.arange(BAND_EDGES[0], min(BAND_EDGES[-1], sample_rate / 2), 2 / BLOCK_SECONDS).double()
        phases = 2 * math.pi * torch.arange(size)[:, None] * hertz / sample_rate
        basis = torch.cat([phases.cos(), phases.sin()], dim=1) * hann(size)[:, None]
        bands = nn.functional.one_hot(torch.bucketize(hertz, torch.tensor(BAND_EDGES[1:]).double(), right=True))
        self.register_buffer("basis", ((basis - basis.mean(0)) / size).float(), persistent=False)
        self.register_buffer("bands", bands.repeat(2, 1).float(), persistent=False)

    def forward(self, blocks: Tensor, gains: Tensor, inside: Tensor) -> Tensor:
        power = ((blocks @ self.basis).square_() @ self.bands * gains.square()[..., None]).transpose(1, 2)
        level = lasting(smoothed(power), SUSTAINED_REACH)
        background = torch.maximum(lasting(level, BACKGROUND_REACH), _lowest(level, inside[:, None]))
        excess = (level - ratio(RISE_DECIBELS) * background).clamp(min=0).sum(1)
        active = near_peak(excess, RANGE_DECIBELS) | near_peak(level.sum(1), LOUD_DECIBELS)
        return active | ~active.any(1, keepdim=True)


def click_gains(variance: Tensor, inside: Tensor) -> Tensor:
    """[batch, count]: the gain that brings each block of a click down to the sustained level there, or else 1.

    Where nothing sustained rises from the background, the clicks are the sound, as a clock's are.
    """
    sustained = lasting(smoothed(variance[:, None]), SUSTAINED_REACH)[:, 0]
    highest = sustained.amax(1, keepdim=True)
    has_other_sound = highest > ratio(CLICK_DECIBELS) * _lowest(sustained, inside)
    clicks = widened(variance > ratio(CLICK_DECIBELS) * highest, 1) & has_other_sound
    return torch.where(clicks, (sustained / variance.clamp(min=1e-30)).clamp(max=1).sqrt(), 1.0)


def _lowest(power: Tensor, inside: Tensor) -> Tensor:
    return torch.where(inside, power, math.inf).amin(-1, keepdim=True)


def smoothed(power: Tensor) -> Tensor:
    """[batch, bands, count]: each block averaged with its two neighbours."""
    return avg_pool1d(power, 3, stride=1, padding=1)


def lasting(power: Tensor, reach: int) -> Tensor:
    """The highest level that some stretch of 2·reach + 1 blocks around each block keeps up: a morphological opening."""
    lowest = -max_pool1d(-nn.functional.pad(power, (reach, reach)), 2 * reach + 1, stride=1)
    return max_pool1d(lowest, 2 * reach + 1, stride=1, padding=reach)


def widened(mask: Tensor, reach: int) -> Tensor:
    """True within `reach` blocks of a true one."""
    return max_pool1d(mask[:, None].float(), 2 * reach + 1, stride=1, padding=reach)[:, 0] > 0


def near_peak(power: Tensor, decibels: float) -> Tensor:
    return power > power.amax(1, keepdim=True) / ratio(decibels)


def ratio(decibels: float) -> float:
    return 10 ** (decibels / 10)
