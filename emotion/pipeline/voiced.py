"""The voiced parts of an utterance: Brandt's stationary segments, kept where most of their frames have a pitch."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from emotion.errors import require, require_range
from emotion.frontends.spectra import fft_size, round_half_up
from emotion.kernels import brandt
from emotion.kernels.threads import run_in_threads

Part = tuple[int, int]

#: Seconds between the places where a segment may end.
GRID = 0.001
#: The length and spacing of the frames that vote on voicing, in seconds.
FRAME, HOP = 0.04, 0.01
#: Samples of frames that are handled together: few enough to stay in the cache.
SAMPLES_AT_ONCE = 2**16


@dataclass(frozen=True)
class VoicedParts:
    """Finds the stretches of speech in which the vocal folds vibrate. Gain and offset do not matter."""

    sample_rate: int
    #: Of the autoregressive models. None is 10 up to 8 kHz, and 16 above.
    order: int | None = None
    #: Seconds of recent signal that are tested against the segment so far. No segment but the last is shorter.
    test_window: float = 0.02
    #: Twice the log likelihood ratio above which a segment ends.
    threshold: float = 80.0
    #: The normalised autocorrelation that a voiced frame exceeds, at a period between the two pitches (Hz).
    periodicity: float = 0.5
    lowest_pitch: float = 75.0
    highest_pitch: float = 600.0
    #: A frame this many decibels below the loudest one is not voiced.
    silence: float = 25.0
    #: Parts of fewer seconds are dropped.
    shortest: float = 0.04

    def __post_init__(self) -> None:
        require_range("sample_rate", self.sample_rate, 2000, 384_000, whole=True)
        if self.order is not None:
            require_range("order", self.order, 1, 64, whole=True)
        require_range("test_window", self.test_window, 0.005, 1)
        require_range("threshold", self.threshold, 0, 1e6)
        require_range("periodicity", self.periodicity, 0, 1)
        require_range("lowest_pitch", self.lowest_pitch, 2 / FRAME, self.sample_rate / 4)
        require_range("highest_pitch", self.highest_pitch, self.lowest_pitch, self.sample_rate / 2)
        require_range("silence", self.silence, 0, 200)
        require_range("shortest", self.shortest, 0, 60)

    def find(self, waveforms: Tensor, lengths: Tensor) -> list[list[Part]]:
        """Each item's parts as (start, stop) in samples, in order. The list is empty where nothing is voiced."""
        items = zip(waveforms.detach().cpu(), lengths.tolist(), strict=True)
        return run_in_threads(self._parts, [waveform[:length] for waveform, length in items])

    def boundaries(self, signal: brandt.Vector) -> list[int]:
        """The edges of the stationary segments of a signal with zero mean, from 0 to its length."""
        order = self.order or (10 if self.sample_rate <= 8000 else 16)
        step = self._samples(GRID)
        span = round_half_up(self.test_window * self.sample_rate / step)
        return brandt.boundaries(signal, order, step, span, float(self.threshold))

    def voiced_frames(self, signal: brandt.Vector) -> NDArray[np.bool_]:
        """Whether each frame is voiced. Frame t is centred t·HOP seconds into a signal with zero mean."""
        size, hop = len(self._window), self._samples(HOP)
        frames = pad(torch.from_numpy(signal).float(), (size // 2, size - size // 2 - 1)).unfold(0, size, hop)
        at_once = SAMPLES_AT_ONCE // size
        energy = torch.cat([self._windowed(some).square_().sum(1) for some in frames.split(at_once)])
        voiced = energy > energy.max() * 10 ** (-self.silence / 10)
        if voiced.any():
            for loud in voiced.nonzero()[:, 0].split(at_once):
                voiced[loud] = self._is_periodic(self._windowed(frames.index_select(0, loud)))
        return voiced.numpy()

    def _is_periodic(self, frames: Tensor) -> Tensor:
        """Whether each frame's autocorrelation, divided by the window's, has a high peak at the period of a pitch."""
        first, last = math.ceil(self.sample_rate / self.highest_pitch), int(self.sample_rate / self.lowest_pitch)
        size = fft_size(len(self._window) + last + 1)
        spectra = torch.fft.rfft(torch.cat([self._window[None], frames]), size)
        correlations = torch.fft.irfft(spectra * spectra.conj(), size)[:, : last + 2].numpy()
        ratio = correlations[1:] / correlations[0]
        before, here, after = ratio[:, first - 1 : -2], ratio[:, first:-1], ratio[:, first + 1 :]
        return torch.from_numpy(((here > before) & (here >= after) & (here > self.periodicity * ratio[:, :1])).any(1))

    def _windowed(self, frames: Tensor) -> Tensor:
        return (frames - frames.mean(1, keepdim=True)).mul_(self._window)

    @cached_property
    def _window(self) -> Tensor:
        size = self._samples(FRAME)
        return torch.sin(torch.pi * (torch.arange(size) + 0.5) / size).square()

    def _parts(self, waveform: Tensor) -> list[Part]:
        signal = waveform.double().numpy()
        require(np.isfinite(signal).all(), "Voiced parts cannot be found in audio with NaN or infinite samples.")
        if len(signal) == 0 or (swing := np.ptp(signal)) == 0:
            return []
        signal = (signal - signal.mean()) / swing
        edges = np.array(self.boundaries(signal))
        voiced = self.voiced_frames(signal)
        centres = np.arange(len(voiced)) * self._samples(HOP)
        frames, votes = np.histogram(centres, edges)[0], np.histogram(centres[voiced], edges)[0]
        is_voiced = (votes > 0) & (2 * votes >= frames)
        runs = edges[np.diff(is_voiced, prepend=False, append=False)].reshape(-1, 2)
        return [(start, stop) for start, stop in runs.tolist() if stop - start >= self._samples(self.shortest)]

    def _samples(self, seconds: float) -> int:
        return round_half_up(seconds * self.sample_rate)
