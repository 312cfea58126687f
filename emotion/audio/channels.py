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
_WINDOW, _PICKS = 0.1, 400
#: The weight that a window keeps in the next one's decision, for a memory of about 2 s.
_MEMORY = 0.95
#: A channel is inverted if its correlation with the loudest one is below this.
_OPPOSED = -0.5


def refuse_bytes(samples: object) -> None:
    """NumPy would take any buffer of bytes for 8-bit samples."""
    untyped = isinstance(samples, memoryview) and samples.itemsize == 1
    if untyped or isinstance(samples, bytes | bytearray | mmap.mmap):
        raise Fault(
            f"samples must be an array, a tensor or a list, not {type(samples).__name__}: "
            "pass raw 16-bit PCM as numpy.frombuffer(data, 'int16'), and a file's content as io.BytesIO(data)"
        )


def channels_first(chunks: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
    """Each chunk as [channels, samples]. The shorter axis of the first one is taken for the channels."""
    axis, count = None, 0
    refuse_bytes(chunks)
    for chunk in chunks:
        refuse_bytes(chunk)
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


def mono(blocks: Iterable[Block], channel: int | None = None) -> Iterator[tuple[int, Samples]]:
    """One channel, or the mean of all, with full scale at ±1. The sizes of the blocks make no difference."""
    for (rate, count, dtype), run in itertools.groupby(blocks, lambda block: (block[0], len(block[1]), block[1].dtype)):
        if channel is not None and not 0 <= channel < count:
            held = "only channel 0" if count == 1 else f"channels 0 to {count - 1}"
            raise Fault(f"has no channel {channel}: it has {held}")
        arrays: Iterator[Samples] = (
            _as_floats(array if channel is None else array[channel : channel + 1]) for _, array in run
        )
        if channel is None and count > 1:
            arrays = _in_phase(arrays, round(checked_rate(rate) * _WINDOW))
        full_scale = 1 if dtype.kind == "f" else 2 ** (8 * dtype.itemsize - 1)
        for array in arrays:
            # Channel by channel, because the rounding of a NumPy sum depends on the array's shape.
            total = sum(array[1:], array[0])
            total *= 1 / (full_scale * len(array))
            if dtype.kind == "f" and not np.isfinite(total).all():
                raise Fault("holds NaN or infinite samples")
            yield rate, total


def _as_floats(array: np.ndarray) -> Samples:
    """A copy that is centred on 0."""
    floats = array.astype(np.float32, order="C")
    if array.dtype.kind == "u":
        floats -= 128
    return floats


def _in_phase(arrays: Iterable[Samples], window: int) -> Iterator[Samples]:
    """Invert the channels that would cancel the loudest one, as a cable that is wired the wrong way round makes."""
    stride, scatter = max(window // _PICKS, 1), np.zeros(())
    for windows in _windows(arrays, window):
        with np.errstate(invalid="ignore"):
            picks = windows[:, :, ::stride].swapaxes(0, 1).astype(np.float64, order="C")
            picks -= picks.mean(2, keepdims=True)
            scatters = picks @ picks.swapaxes(1, 2)
            for own in scatters:
                own += _MEMORY * scatter
                scatter = own
        if (scatters < 0).any():
            power, each = scatters.diagonal(axis1=1, axis2=2), np.arange(len(scatters))
            loudest = power.argmax(1)
            opposed = scatters[each, loudest] < _OPPOSED * np.sqrt(power * power[each, loudest, None])
            # The first channel keeps its sign, whichever is the loudest.
            windows[(opposed != opposed[:, :1]).T] *= -1
        yield windows.reshape(len(windows), -1)


def _windows(arrays: Iterable[Samples], size: int) -> Iterator[Samples]:
    """The samples as [channels, windows, size]. The last window may be shorter."""
    held, count = [], 0
    for array in arrays:
        held.append(array)
        if (count := count + array.shape[1]) >= size:
            joined = np.concatenate(held, 1) if len(held) > 1 else array
            count %= size
            full = joined.shape[1] - count
            held = [joined[:, full:]]
            yield joined[:, :full].reshape(len(joined), -1, size)
    if count:
        yield np.concatenate(held, 1)[:, None]
