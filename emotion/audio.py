"""Turns files, streams and arrays into mono float32 samples at one rate, with full scale at ±1."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from numbers import Real
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import ArrayLike, NDArray

from emotion.errors import InputError, require
from emotion.folders import files_under
from emotion.resampling import resampled

Samples = NDArray[np.float32]

AUDIO_SUFFIXES = frozenset(
    ".3gp .aac .aif .aifc .aiff .amr .au .avi .caf .flac .flv .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg "
    ".nist .oga .ogg .opus .sph .w64 .wav .wave .weba .webm .wma .wmv .wv".split()
)
LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
MOST_CHANNELS = 64

_OPTIONS = {
    # Python opens the file. FFmpeg may open nothing, so a playlist reaches neither other files nor the network.
    "protocol_whitelist": "none",
    # Otherwise most of a WAV file's time goes into looking for compressed audio disguised as PCM.
    "max_probe_packets": "0",
}
_FORMATS_OF_EXACT_LENGTH = {"aiff", "flac", "nistsphere"}
#: Programs that stream a WAV file put a size near 2 or 4 GiB in its header, since they cannot know the true one.
_UNKNOWN_WAV_SIZE = 0x7FFF0000
#: Seconds decoded ahead of a cut, for codecs whose frames depend on earlier ones.
_RUN_UP = 0.5
#: Seconds by which a cut may pass the end of its file, as a rounded time does.
_END_SLACK = 0.05
_CUT_OFF = "is cut off: it holds less audio than its header says"


class AudioError(InputError):
    """Audio that cannot be used. `cause` completes a sentence that begins with its name."""

    def __init__(self, name: object, cause: str) -> None:
        super().__init__(name, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]} {self.cause}."


class _Fault(Exception):
    """A cause, found where the audio's name is not known."""


def audio_files(folder: str | Path) -> list[Path]:
    """The recordings at any depth under a folder, sorted."""
    return files_under(Path(folder), AUDIO_SUFFIXES)


def decode(
    path: str | Path,
    sample_rate: int,
    start: float | None = None,
    end: float | None = None,
    longest: float | None = None,
) -> Samples:
    """A file's sound, or the cut from `start` to `end` seconds, which may last `longest` seconds at most."""
    pieces, count = [np.empty(0, np.float32)], 0
    with _opened(path) as container:
        whole = not start and end is None
        for piece in _at_rate(_whole(container) if whole else _cut(container, start or 0.0, end), sample_rate):
            pieces.append(piece)
            count += len(piece)
            if longest is not None and count > math.ceil(longest * sample_rate):
                raise _Fault(f"is longer than the limit of {longest:g} s")
    return np.concatenate(pieces)


def decode_pieces(source: str | Path | BinaryIO, sample_rate: int) -> Iterator[Samples]:
    """The sound of a file or of a binary stream, piece by piece as it arrives."""
    with _opened(source) as container:
        yield from _at_rate(_whole(container), sample_rate)


def convert(chunks: Iterable[ArrayLike], source_rate: int, sample_rate: int) -> Iterator[Samples]:
    """What a file of these samples would give.

    A chunk is float or 8, 16 or 32-bit PCM, shaped [samples], [samples, channels] or [channels, samples]. The shorter
    axis of the first chunk is taken for the channels.
    """
    try:
        pieces = ((source_rate, _mixed_down(channels)) for channels in _channels_first(chunks))
        yield from _at_rate(pieces, sample_rate)
    except _Fault as fault:
        raise AudioError("The audio", str(fault)) from None


@contextmanager
def _opened(source: str | Path | BinaryIO) -> Iterator[InputContainer]:
    """The source's container. Whatever goes wrong with it inside the block becomes an `AudioError`."""
    name = source if isinstance(source, str | Path) else getattr(source, "name", "The stream")
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(Path(source).open("rb")) if isinstance(source, str | Path) else source
            if file.seekable():
                _check_header(file)
            else:
                # `read` would wait on a pipe until FFmpeg's whole buffer is full.
                file = SimpleNamespace(read=getattr(file, "read1", file.read))
            container = av.open(file, "r", container_options=_OPTIONS, metadata_errors="replace")
            stack.enter_context(container)
            if not container.streams.audio:
                raise _Fault("has no sound track")
            if container.streams.audio[0].codec_context is None:
                raise _Fault("is in a codec that cannot be decoded")
            container.streams.audio[0].codec_context.thread_count = 1
            yield container
    except _Fault as fault:
        raise AudioError(name, str(fault)) from None
    except av.FFmpegError as error:
        raise AudioError(name, "is not audio, or is damaged or cut off") from error
    except (FileNotFoundError, NotADirectoryError):
        raise AudioError(name, "is missing") from None
    except IsADirectoryError:
        raise AudioError(name, "is a folder") from None
    except OSError as error:
        raise AudioError(name, f"cannot be read ({error.strerror})") from None


def _check_header(file: BinaryIO) -> None:
    """Find the faults that FFmpeg names badly or passes over."""
    origin = file.tell()
    head = file.read(24)
    size = file.seek(0, os.SEEK_END)
    if not head:
        raise _Fault("is empty")
    if head.startswith(b"version https://git-lfs"):
        raise _Fault("is a Git LFS pointer, not the audio: run `git lfs pull`")
    if head[:4] == b"RIFF" and head[8:12] == b"WAVE":
        file.seek(origin + 12)
        while len(chunk := file.read(8)) == 8 and any(chunk):
            length = int.from_bytes(chunk[4:], "little")
            if chunk[:4] == b"data":
                if size - file.tell() < length < _UNKNOWN_WAV_SIZE:
                    raise _Fault(_CUT_OFF)
                break
            file.seek(length + length % 2, os.SEEK_CUR)
    file.seek(origin)


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            # Tags between and after the frames of an MP3 file arrive as packets, which players skip too.
            if container.format.name != "mp3":
                raise


def _whole(container: InputContainer) -> Iterator[tuple[int, Samples]]:
    count = 0
    for frame in _frames(container):
        count += frame.samples
        yield frame.sample_rate, _mixed_down(_channels(frame))
    _check_length(container, count)


def _cut(container: InputContainer, start: float, end: float | None) -> Iterator[tuple[int, Samples]]:
    if not 0 <= start < (math.inf if end is None else end):
        raise _Fault(f"has no part from {start:g} s to {end} s")
    frames = _frames(container)
    frame = next(frames, None)
    if frame is None:
        raise _Fault("holds no samples")
    rate, origin, position = frame.sample_rate, frame.time, 0
    if start > _RUN_UP and origin is not None:
        stream = container.streams.audio[0]
        container.seek(int((origin + start - _RUN_UP) / stream.time_base), stream=stream)
        frames = _frames(container)
        frame = next(frames, None)
        position = round((frame.time - origin) * rate) if frame else 0
    first, last = round(start * rate), None if end is None else round(end * rate)
    while frame is not None:
        if position + frame.samples > first:
            part = slice(max(first - position, 0), None if last is None else last - position)
            yield rate, _mixed_down([channel[part] for channel in _channels(frame)])
        position += frame.samples
        if last is not None and position >= last:
            return
        frame = next(frames, None)
    if position <= first or (last is not None and last > position + _END_SLACK * rate):
        raise _Fault(f"ends before {start if position <= first else end:g} s, so the cut lies outside it")
    _check_length(container, position)


def _check_length(container: InputContainer, count: int) -> None:
    if container.format.name in _FORMATS_OF_EXACT_LENGTH and count < (container.streams.audio[0].duration or 0):
        raise _Fault(_CUT_OFF)


def _channels(frame: av.AudioFrame) -> Any:
    samples = frame.to_ndarray()
    return samples if frame.format.is_planar else samples.reshape(frame.samples, -1).T


def _channels_first(chunks: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
    axis = count = None
    for chunk in chunks:
        array = np.atleast_2d(chunk)
        if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "int8", "int16", "int32"):
            raise _Fault(f"has samples of type {array.dtype}: give floats within ±1, or 8, 16 or 32-bit PCM")
        if not array.size:
            continue
        if axis is None:
            axis = int(array.shape[1] <= array.shape[0] and np.ndim(chunk) > 1)
            count = array.shape[axis]
        if array.ndim > 2 or array.shape[axis] != count or count > MOST_CHANNELS:
            raise _Fault(
                f"has the shape {np.shape(chunk)}: give [samples], [samples, channels] or [channels, samples], "
                f"with at most {MOST_CHANNELS} channels and the same number throughout"
            )
        yield array.T if axis else array


def _mixed_down(channels: Any) -> Samples:
    dtype = channels[0].dtype
    # Channel by channel, because the rounding of a NumPy sum depends on the layout in memory.
    total = channels[0].astype(np.float32)
    for index in range(1, len(channels)):
        total += channels[index].astype(np.float32)
    full_scale = 1 if dtype.kind == "f" else 2 ** (8 * dtype.itemsize - 1)
    total *= 1 / (full_scale * len(channels))
    if dtype.kind == "u":
        total -= 1
    if dtype.kind == "f" and not np.isfinite(total).all():
        raise _Fault("has NaN or infinite samples")
    return total


def _at_rate(pieces: Iterable[tuple[int, Samples]], sample_rate: int) -> Iterator[Samples]:
    """Resample pieces that each come with their rate, which can change where recordings were joined."""
    rates = f"a whole number from {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz"
    require(_is_rate(sample_rate), f"The sample rate must be {rates}, not {sample_rate!r}.")
    for rate, run in itertools.groupby(pieces, key=lambda piece: piece[0]):
        if not _is_rate(rate):
            raise _Fault(f"has the sample rate {rate!r}, which is not {rates}")
        samples = (piece for _, piece in run)
        yield from samples if rate == sample_rate else resampled(samples, int(rate), int(sample_rate))


def _is_rate(rate: Any) -> bool:
    return isinstance(rate, Real) and LOWEST_RATE <= float(rate) <= HIGHEST_RATE and float(rate).is_integer()
