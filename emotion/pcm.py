"""Mixes down and resamples. Files and arrays both pass through here, so they cannot give different samples."""

import itertools
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from emotion.errors import require

Samples = NDArray[np.float32]

LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
MOST_CHANNELS = 64

#: Flat to 0.875 of the lower Nyquist frequency and 90 dB down from 1.05 of it, where the default is only 22 dB down.
_FILTER = {"filter_size": "64", "cutoff": "0.95"}


class Fault(Exception):
    """Why some audio cannot be used, found where its name is not known."""


def channels_first(chunks: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
    """Each chunk as [channels, samples]. The shorter axis of the first one is taken for the channels."""
    axis, count = None, 0
    for chunk in chunks:
        array = np.atleast_2d(chunk)
        if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "int8", "int16", "int32"):
            raise Fault(f"its samples are {array.dtype}, not floats within ±1 or PCM of 8, 16 or 32 bits")
        if not array.size:
            continue
        if axis is None:
            axis = int(np.ndim(chunk) > 1 and array.shape[1] <= array.shape[0])
            count = array.shape[axis]
        if array.ndim > 2 or not array.shape[axis] == count <= MOST_CHANNELS:
            raise Fault(
                f"its shape is {np.shape(chunk)}, not [samples], [samples, channels] or [channels, samples] "
                f"with at most {MOST_CHANNELS} channels and the same number throughout"
            )
        yield array.T if axis else array


def mixed_down(channels: np.ndarray) -> Samples:
    """The mean of [channels, samples], with full scale at ±1."""
    # Channel by channel, because the rounding of a NumPy sum depends on the layout in memory.
    total = channels[0].astype(np.float32)
    for index in range(1, len(channels)):
        total += channels[index].astype(np.float32)
    kind = channels.dtype.kind
    full_scale = 1 if kind == "f" else 2 ** (8 * channels.itemsize - 1)
    total *= 1 / (full_scale * len(channels))
    if kind == "u":
        total -= 1
    if kind == "f" and not np.isfinite(total).all():
        raise Fault("holds NaN or infinite samples")
    return total


def at_rate(pieces: Iterable[tuple[int, Samples]], sample_rate: int) -> Iterator[Samples]:
    """Resample pieces that each come with their rate, which can change where recordings were joined."""
    rates = f"a whole number from {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz"
    require(_is_rate(sample_rate), f"The sample rate must be {rates}, not {sample_rate!r}.")
    for rate, run in itertools.groupby(pieces, key=lambda piece: piece[0]):
        if not _is_rate(rate):
            raise Fault(f"its sample rate is {rate!r}, not {rates}")
        samples = (piece for _, piece in run)
        yield from samples if rate == sample_rate else _resampled(samples, int(rate), int(sample_rate))


def _is_rate(rate: Any) -> bool:
    return isinstance(rate, Real) and LOWEST_RATE <= float(rate) <= HIGHEST_RATE and float(rate).is_integer()


def _resampled(pieces: Iterable[Samples], source_rate: int, sample_rate: int) -> Iterator[Samples]:
    def framed(piece: Samples) -> av.AudioFrame:
        frame = av.AudioFrame.from_ndarray(piece[None], "fltp", "mono")
        frame.sample_rate = source_rate
        return frame

    resampler = av.AudioResampler(rate=sample_rate, options=_FILTER, threads=1)
    for frame in itertools.chain(map(framed, filter(len, pieces)), [None]):
        for result in resampler.resample(frame):
            yield np.asarray(result.to_ndarray()[0], np.float32)
