"""Changed copies of utterances, which a model learns from but is not scored on."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torchaudio.functional import add_noise, fftconvolve
from torchaudio.transforms import Resample

from emotion.data.scenes import MICROPHONES, SYNTHETIC, TELEPHONES, Recorded, scenes
from emotion.kernels.precision import without_tf32
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import silence_

#: oneDNN keeps a kernel for each shape that it meets, and these pin the heap. So batches are padded to a few sizes.
SIZE_STEP = 8192
#: The speeds of degraded copies, in tenths.
SPEEDS = (9, 10, 11)
#: Seconds of reverberation after the sound, and of noise alone at each end.
TAIL, NOISY_END = 0.2, 0.25
NO_NOISE_DECIBELS = 100.0
#: The range of the share of a sound that a crop keeps.
CROP = (0.25, 0.7)

#: Zero-padded waveforms [batch, samples], and their lengths.
Clips = tuple[Tensor, Tensor]

_MAKING_SCENES = threading.Lock()


@dataclass(frozen=True)
class Degradation:
    """The scenes that a copy draws from, its chances of a crop and of noise, and its signal-to-noise ratios."""

    scenes: range
    crop: float
    noise: float
    decibels: tuple[float, float]


ROOM = Degradation(MICROPHONES, crop=0.1, noise=1, decibels=(8, 28))
TELEPHONE = Degradation(TELEPHONES, crop=0.2, noise=0.4, decibels=(10, 35))


@dataclass(frozen=True)
class Augmentation:
    """Makes copies on the batch's device, and never waits for it. A copy depends on its own sound and seed alone."""

    #: A plain copy is made at each.
    speeds: Sequence[float] = ()
    #: The number of degraded copies. They go in turn through a noisy room and through a telephone.
    degraded: int = 0
    recorded: Recorded = SYNTHETIC

    @property
    def fingerprint(self) -> str:
        return f"{list(self.speeds)} {self.degraded} {self.recorded.digest}"

    def copies(self, batch: Clips, seeds: Sequence[Sequence[int]], sample_rate: int, shortest: int) -> Iterator[Clips]:
        """Each copy of a batch, with no item under `shortest` samples."""
        for speed in self.speeds:
            yield _at_least(change_speed(*batch, round(100 * speed), 100), shortest)
        draws = _Draws(seeds, batch[0].device)
        for degradation in islice(cycle([ROOM, TELEPHONE]), self.degraded):
            yield _at_least(self._through(degradation, batch, draws, sample_rate), shortest)

    def random_variants(self, batch: Clips, pipeline: Pipeline) -> Clips:
        """Each trimmed item as it is or as one of its copies, drawn from PyTorch's random state."""
        frontend, seeds = pipeline.frontend, torch.randint(2**62, (len(batch[0]), 1)).tolist()
        copies = self.copies(batch, seeds, frontend.sample_rate, frontend.shortest)
        waveforms, lengths = zip(batch, *(pipeline.trim(*copy) for copy in copies), strict=True)
        items = torch.arange(len(seeds), device=batch[0].device)
        chosen, size = torch.randint_like(items, len(lengths)), max(each.shape[1] for each in waveforms)
        stacked = torch.stack([pad(each, (0, size - each.shape[1])) for each in waveforms])
        return stacked[chosen, items], torch.stack(lengths)[chosen, items]

    def _through(self, degradation: Degradation, batch: Clips, draws: "_Draws", sample_rate: int) -> Clips:
        chosen = draws.sent(draws.choice(degradation.scenes))
        with _MAKING_SCENES:
            responses, noises = _scenes_on(chosen.device, sample_rate, self.recorded)
        changed = _at_random_speeds(*_cropped(*batch, degradation.crop, draws), draws)
        waveforms, lengths = _convolved(*changed, responses[chosen], round(TAIL * sample_rate))

        end = round(NOISY_END * sample_rate)
        waveforms, total = pad(waveforms, (end, end)), lengths + 2 * end
        size, loop = waveforms.shape[1], noises.shape[1]
        noises = _windows(noises[chosen].repeat(1, 2 + size // loop), draws.uniform(0, loop).long(), size)
        decibels = torch.where(
            draws.uniform(0, 1) < degradation.noise, draws.uniform(*degradation.decibels), NO_NOISE_DECIBELS
        )
        # The ratio holds while the sound lasts, and not over the ends.
        return add_noise(waveforms, silence_(noises, total), decibels + 10 * (lengths / total).log10()), total


class _Draws:
    """One random number for each item of a batch at a time, from the item's own generator."""

    def __init__(self, seeds: Sequence[Sequence[int]], device: torch.device) -> None:
        self.generators = [np.random.default_rng(seed) for seed in seeds]
        self.device = device

    def choice(self, options: Sequence[int]) -> np.ndarray:
        return np.array([options[int(random.random() * len(options))] for random in self.generators])

    def uniform(self, low: float, high: float) -> Tensor:
        return self.sent(np.array([random.uniform(low, high) for random in self.generators], np.float32))

    def sent(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=True)


def change_speed(waveforms: Tensor, lengths: Tensor, numerator: int, denominator: int) -> Clips:
    """Play a zero-padded batch faster or slower, by this ratio. Pitch and formants move with the tempo."""
    size = waveforms.shape[1]
    with without_tf32("conv", waveforms.device):
        changed = _resampler(numerator, denominator, waveforms.device)(pad(waveforms, (0, -size % SIZE_STEP)))
    return changed[:, : math.ceil(size * denominator / numerator)], lengths * denominator // numerator


def _cropped(waveforms: Tensor, lengths: Tensor, chance: float, draws: _Draws) -> Clips:
    shares = torch.where(draws.uniform(0, 1) < chance, draws.uniform(*CROP), 1.0)
    kept, size = (lengths * shares).long().clamp(min=1), waveforms.shape[1]
    starts = ((lengths - kept) * draws.uniform(0, 1)).long()
    return silence_(_windows(pad(waveforms, (0, size)), starts, size), kept), kept


def _at_random_speeds(waveforms: Tensor, lengths: Tensor, draws: _Draws) -> Clips:
    speeds = draws.choice(SPEEDS)
    changed = waveforms.new_zeros(len(waveforms), math.ceil(waveforms.shape[1] * 10 / speeds.min()))
    new_lengths = torch.empty_like(lengths)
    for speed in np.unique(speeds).tolist():
        rows = draws.sent(np.flatnonzero(speeds == speed))
        some, new_lengths[rows] = change_speed(waveforms[rows], lengths[rows], speed, 10)
        changed[rows, : some.shape[1]] = some
    return silence_(changed, new_lengths), new_lengths


def _convolved(waveforms: Tensor, lengths: Tensor, responses: Tensor, tail: int) -> Clips:
    """Each item through its own response, at its former energy, and with `tail` samples of what rings on."""
    # The transform's size is then a round number, which is several times as fast.
    padded = pad(waveforms, (0, -(waveforms.shape[1] + responses.shape[1] - 1) % SIZE_STEP))
    convolved = silence_(fftconvolve(padded, responses)[:, : waveforms.shape[1] + tail], lengths + tail)
    gains = waveforms.norm(dim=1, keepdim=True) / convolved.norm(dim=1, keepdim=True).clamp(min=1e-20)
    return convolved.mul_(gains), lengths + tail


def _windows(rows: Tensor, starts: Tensor, size: int) -> Tensor:
    """`size` samples of each row from its own start."""
    return rows.unfold(1, size, 1)[torch.arange(len(rows), device=rows.device), starts]


def _at_least(batch: Clips, shortest: int) -> Clips:
    waveforms, lengths = batch
    lacking = shortest - waveforms.shape[1]
    return pad(waveforms, (0, lacking)) if lacking > 0 else waveforms, lengths.clamp(min=shortest)


@lru_cache
def _resampler(numerator: int, denominator: int, device: torch.device) -> Resample:
    """A cached resampler, since making its filter anew would wait for the device."""
    return Resample(numerator, denominator).to(device)


@lru_cache(maxsize=1)
def _scenes_on(device: torch.device, sample_rate: int, recorded: Recorded) -> tuple[Tensor, ...]:
    return tuple(torch.from_numpy(bank).to(device) for bank in scenes(sample_rate, recorded))
