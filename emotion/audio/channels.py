"""Mixes channels down. Files and arrays both pass through here, so they cannot give different samples."""

import itertools
import mmap
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from emotion.pcm import Fault, Samples, checked_rate

#: A sample rate, and samples as [channels, samples].
Block = tuple[int, np.ndarray]

MOST_CHANNELS = 64
#: Polarity is decided for windows of this many seconds, from about so many samples of each.
_WINDOW, _PICKS = 0.1, 200
#: Windows handled at a time, which bounds the memory that a long array takes.
_MOST_WINDOWS = 100
#: The weight that a window keeps in the next one's decision, for a memory of about a second.
_MEMORY = 0.9
#: A channel is inverted if its correlation with the loudest one is below this. Spaced microphones reach -0.7.
_OPPOSED = -0.8

_NOT_SAMPLES = "samples must be an array, a tensor or a list, not"


def as_array(samples: ArrayLike) -> np.ndarray:
    """`np.asarray`, but not for raw bytes, which it would take for 8-bit samples."""
    refuse_bytes(samples[0] if isinstance(samples, list | tuple) and samples else samples)
    try:
        array = np.asarray(samples)
    except ValueError:
        raise Fault("the rows of the samples differ in length") from None
    if not array.ndim:
        raise Fault(f"{_NOT_SAMPLES} {type(samples).__name__}")
    return array


def refuse_bytes(samples: object) -> None:
    if isinstance(samples, bytes | bytearray | mmap.mmap) or (
        isinstance(samples, memoryview) and samples.itemsize == 1
    ):
        raise Fault(
            f"{_NOT_SAMPLES} {type(samples).__name__}: "
            "pass raw 16-bit PCM as numpy.frombuffer(data, 'int16'), and a file's content as io.BytesIO(data)"
        )


def channels_first(chunks: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
    """Each chunk as [channels, samples]. The shorter axis of the first one is taken for the channels."""
    axis, count = None, 0
    refuse_bytes(chunks)
    for chunk in chunks:
        array = np.atleast_2d(chunk := as_array(chunk))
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


def mono(blocks: Iterable[Block], channel: int | None = None) -> Iterator[tuple[int, Samples]]:
    """One channel, or the mean of all, with full scale at ±1. The sizes of the blocks make no difference."""
    for (rate, count, _), run in itertools.groupby(blocks, lambda block: (block[0], len(block[1]), block[1].dtype)):
        if channel is not None and not 0 <= channel < count:
            held = "only channel 0" if count == 1 else f"channels 0 to {count - 1}"
            raise Fault(f"has no channel {channel}: it has {held}")
        arrays = (array if channel is None else array[channel : channel + 1] for _, array in run)
        if channel is None and count > 1:
            yield from ((rate, _mean(*part)) for part in _with_signs(arrays, round(checked_rate(rate) * _WINDOW)))
        else:
            yield from ((rate, _mean(array)) for array in arrays)


@np.errstate(invalid="ignore", over="ignore")
def _mean(channels: np.ndarray, signs: np.ndarray | None = None) -> Samples:
    """The mean over the first axis, with full scale at ±1."""
    kind = channels.dtype.kind
    full_scale = 1 if kind == "f" else 2 ** (8 * channels.itemsize - 1)
    # Channel by channel, because the rounding of a NumPy sum depends on the layout in memory.
    total = channels[0].astype(np.float32)
    for index in range(1, len(channels)):
        samples = channels[index].astype(np.float32)
        total += samples if signs is None else samples * signs[index]
    total *= 1 / (full_scale * len(channels))
    if kind == "u":
        total -= 1 if signs is None else signs.mean(0)
    if kind == "f" and not np.isfinite(total).all():
        raise Fault("holds NaN or infinite samples")
    return total.ravel()


def _with_signs(arrays: Iterable[np.ndarray], window: int) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Samples as [channels, windows, window], and the signs [channels, windows, 1] if any channel must be inverted.

    That is one which would cancel the loudest, as after a cable that is wired the wrong way round.
    """
    stride, scatter = max(window // _PICKS, 1), np.zeros(())
    for windows in _windows(arrays, window):
        picks = windows[:, :, ::stride].swapaxes(0, 1).astype(np.float64, order="C")
        with np.errstate(invalid="ignore", over="ignore"):
            picks -= picks.sum(2, keepdims=True) / picks.shape[2]
            own = picks @ picks.swapaxes(1, 2)
            # A fading sum of the windows' scatter matrices, weighted by power so that an onset counts at once.
            fading = (_MEMORY ** np.arange(1, len(own) + 1))[:, None, None]
            scatters = fading * (scatter + (own * (own.trace(0, 1, 2)[:, None, None] / fading)).cumsum(0))
        scatter, signs = scatters[-1], None
        if (scatters < 0).any():
            power, each = scatters.diagonal(axis1=1, axis2=2), np.arange(len(scatters))
            loudest = power.argmax(1)
            opposed = scatters[each, loudest] < _OPPOSED * np.sqrt(power) * np.sqrt(power[each, loudest, None])
            if opposed.any():
                # The first channel keeps its sign, whichever is the loudest.
                signs = np.where(opposed == opposed[:, :1], 1, -1).astype(np.float32).T[:, :, None]
        yield windows, signs


def _windows(arrays: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The samples as [channels, windows, size], a limited number of windows at a time. The last may be shorter."""
    held, count = [], 0
    for array in arrays:
        held.append(array)
        if (count := count + array.shape[1]) >= size:
            joined = np.concatenate(held, 1) if len(held) > 1 else array
            count %= size
            full = joined.shape[1] - count
            held = [joined[:, full:].copy("K")]
            windows = joined[:, :full].reshape(len(joined), -1, size)
            yield from (windows[:, first : first + _MOST_WINDOWS] for first in range(0, full // size, _MOST_WINDOWS))
    if count:
        yield np.concatenate(held, 1)[:, None]
