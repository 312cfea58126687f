"""Resamples. Files and arrays both pass through here, so they cannot give different samples."""

import gc
import itertools
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

import av
import av.filter
import numpy as np
from av.audio.frame import format_dtypes
from numpy.typing import NDArray

from emotion.errors import require

Samples = NDArray[np.float32]

LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
_RATES = f"a whole number from {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz"

#: Flat to 0.875 of the lower Nyquist frequency and 90 dB down from 1.05 of it, where the default is only 22 dB down.
_FILTER = {"filter_size": "64", "cutoff": "0.95"}


class Fault(Exception):
    """Why some audio cannot be used, found where its name is not known."""


def at_rate(pieces: Iterable[tuple[int, Samples]], sample_rate: int) -> Iterator[Samples]:
    """Resample pieces that each come with their rate, which can change where recordings were joined."""
    require(_is_rate(sample_rate), f"The sample rate must be {_RATES}, not {sample_rate!r}.")
    for rate, run in itertools.groupby(pieces, key=lambda piece: piece[0]):
        samples = (piece for _, piece in run)
        yield from samples if checked_rate(rate) == sample_rate else _resampled(samples, int(rate), int(sample_rate))


def checked_rate(rate: Any) -> int:
    if not _is_rate(rate):
        raise Fault(f"its sample rate is {rate!r}, not {_RATES}")
    return int(rate)


def frame_samples(frame: av.AudioFrame) -> np.ndarray:
    """A frame's samples as [channels, samples]. Unlike `to_ndarray`, it does not copy those that lie in one plane."""
    planes: Any = frame.planes
    if len(planes) > 1:
        return frame.to_ndarray()
    channels = frame.layout.nb_channels
    return np.frombuffer(planes[0], format_dtypes[frame.format.name], frame.samples * channels).reshape(-1, channels).T


def _is_rate(rate: Any) -> bool:
    return isinstance(rate, Real) and LOWEST_RATE <= float(rate) <= HIGHEST_RATE and float(rate).is_integer()


def _resampled(pieces: Iterable[Samples], source_rate: int, sample_rate: int) -> Iterator[Samples]:
    def framed(piece: Samples) -> av.AudioFrame:
        frame = av.AudioFrame.from_ndarray(piece[None], "fltp", "mono")
        frame.sample_rate = source_rate
        return frame

    resampler = av.AudioResampler(rate=sample_rate, options=_FILTER, threads=1)
    try:
        for frame in itertools.chain(map(framed, filter(len, pieces)), [None]):
            for result in resampler.resample(frame):
                yield frame_samples(result)[0]
    finally:
        _release(resampler)


def _release(resampler: av.AudioResampler) -> None:
    """Break the reference cycle between PyAV's filter graph and its filters, which has no `close`.

    It holds about a megabyte that the garbage collector does not count, so thousands could pile up before it runs.
    """
    graphs = [part for part in gc.get_referents(resampler) if isinstance(part, av.filter.Graph)]
    for filters in gc.get_referents(*graphs):
        if isinstance(filters, dict | list):
            filters.clear()
