"""Turns files, streams and arrays into mono float32 samples at one rate, with full scale at ±1."""

import io
import itertools
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import ArrayLike

from emotion.errors import InputError
from emotion.folders import files_under
from emotion.pcm import Fault, Samples, at_rate, channels_first, mixed_down

AUDIO_SUFFIXES = frozenset({
    ".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".nist", ".sph", ".w64", ".wav", ".wave", ".wv",
    ".aac", ".amr", ".m4a", ".m4b", ".mka", ".mp2", ".mp3", ".oga", ".ogg", ".opus", ".weba", ".wma",
    ".3gp", ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv",
})  # fmt: skip

_OPTIONS = {
    # Python opens the file. FFmpeg may open nothing, so a playlist reaches neither other files nor the network.
    "protocol_whitelist": "none",
    # Otherwise most of a WAV file's time goes into looking for compressed audio disguised as PCM.
    "max_probe_packets": "0",
}
#: FFmpeg would study some seconds of sound before giving any, which delays a pipe and is wasted on WAV and FLAC.
_NO_READING_AHEAD = {"analyzeduration": "1"}
_FORMATS_OF_EXACT_LENGTH = {"aiff", "flac", "nistsphere"}
#: A seek finds an exact sample in these, and in plain PCM. Anything else is decoded from its beginning.
_FORMATS_OF_EXACT_SEEKS = {"flac", "matroska", "mov", "mp3", "ogg"}
_PCM_FORMATS = {"aiff", "au", "caf", "nistsphere", "w64", "wav"}
#: Samples handled at a time. NumPy calls on each of a codec's small frames would cost more than the decoding.
_BLOCK = 1 << 15
#: Programs that stream a WAV file put a size near 2 or 4 GiB in its header, since they cannot know the true one.
_UNKNOWN_WAV_SIZE = 0x7FFF0000
#: Seconds decoded ahead of a cut, for codecs whose frames depend on earlier ones.
_RUN_UP = 0.5
#: Seconds by which a cut may pass the end of its file, as a rounded time does.
_END_SLACK = 0.05

_CUT_OFF = "cut off: it holds less audio than its header says"
_NOT_AUDIO = "not audio, or its header is damaged or cut off"


class AudioError(InputError):
    """Audio that cannot be used. `cause` says why, without the name."""

    def __init__(self, name: object, cause: str) -> None:
        super().__init__(name, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


def audio_files(folder: str | Path) -> list[Path]:
    """The recordings at any depth under a folder, sorted."""
    return files_under(Path(folder), AUDIO_SUFFIXES)


def decode(
    path: str | Path,
    sample_rate: int,
    start: float | None = None,
    end: float | None = None,
    longest: float | None = None,
    channel: int | None = None,
) -> Samples:
    """A file's sound, or the cut from `start` to `end` seconds, which may last `longest` seconds at most.

    `channel` counts from 0. Without it, the channels are mixed down.
    """
    pieces, count = [np.empty(0, np.float32)], 0
    with _opened(path) as container:
        whole = not start and end is None
        blocks = _whole(container) if whole else _cut(container, start or 0.0, end)
        for piece in at_rate(_mono(blocks, channel), sample_rate):
            pieces.append(piece)
            count += len(piece)
            if longest is not None and count > math.ceil(longest * sample_rate):
                raise Fault(f"too long: the limit is {longest:g} s")
    return np.concatenate(pieces)


def decode_pieces(source: str | Path | BinaryIO, sample_rate: int) -> Iterator[Samples]:
    """The sound of a file or of a binary stream, piece by piece as it arrives."""
    on_disk = isinstance(source, str | Path) and Path(source).is_file()
    with _opened(source) as container:
        yield from at_rate(_mono(_whole(container, _BLOCK if on_disk else 1), None), sample_rate)


def convert(chunks: Iterable[ArrayLike], source_rate: int, sample_rate: int) -> Iterator[Samples]:
    """What a file of these samples would give.

    A chunk is float or 8, 16 or 32-bit PCM, shaped [samples], [samples, channels] or [channels, samples].
    """
    try:
        yield from at_rate(((source_rate, mixed_down(chunk)) for chunk in channels_first(chunks)), sample_rate)
    except Fault as fault:
        raise AudioError("The audio", str(fault)) from None


class _File(io.BufferedReader):
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """A damaged header can send FFmpeg anywhere, and PyAV prints what is raised here."""
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


class _Pipe:
    """Gives FFmpeg what has arrived without waiting for more, and carries Ctrl-C past PyAV, which would lose it."""

    def __init__(self, file: BinaryIO) -> None:
        self._read = getattr(file, "read1", file.read)
        self._interrupted = False

    def read(self, size: int) -> bytes:
        try:
            return b"" if self._interrupted else self._read(size)
        except KeyboardInterrupt:
            self._interrupted = True
            return b""

    def __enter__(self) -> "_Pipe":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._interrupted:
            raise KeyboardInterrupt


@contextmanager
def _opened(source: str | Path | BinaryIO) -> Iterator[InputContainer]:
    """The source's container. Whatever goes wrong with it inside the block becomes an `AudioError`."""
    name = source if isinstance(source, str | Path) else getattr(source, "name", "The stream")
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(_File(io.FileIO(source))) if isinstance(source, str | Path) else source
            if file.seekable():
                format = _check_header(file)
                options = _OPTIONS | _NO_READING_AHEAD if format else _OPTIONS
            else:
                file, format, options = stack.enter_context(_Pipe(file)), None, _OPTIONS | _NO_READING_AHEAD
            container = av.open(file, "r", format, container_options=options, metadata_errors="replace")
            stack.enter_context(container)
            if not container.streams.audio:
                raise Fault("has no sound track")
            decoder = container.streams.audio[0].codec_context
            if decoder is None or not decoder.sample_rate:
                raise Fault(_NOT_AUDIO)
            decoder.thread_count = 1
            yield container
    except Fault as fault:
        raise AudioError(name, str(fault)) from None
    except av.FFmpegError as error:
        raise AudioError(name, _NOT_AUDIO) from error
    except (FileNotFoundError, NotADirectoryError):
        raise AudioError(name, "missing") from None
    except IsADirectoryError:
        raise AudioError(name, "a folder, not a file") from None
    except UnicodeEncodeError:
        raise AudioError(name, "its name cannot be written in this locale: use a UTF-8 one") from None
    except OSError as error:
        raise AudioError(name, f"cannot be read ({error.strerror})") from None


def _check_header(file: BinaryIO) -> str | None:
    """Find the faults that FFmpeg names badly or passes over, and the format if it is WAV or FLAC."""
    origin = file.tell()
    head = file.read(24)
    size = file.seek(0, os.SEEK_END)
    if not head:
        raise Fault("an empty file")
    if head.startswith(b"version https://git-lfs"):
        raise Fault("a Git LFS pointer, not the audio: run `git lfs pull`")
    format = "wav" if head[:4] + head[8:12] == b"RIFFWAVE" else "flac" if head[:4] == b"fLaC" else None
    if format == "wav":
        file.seek(origin + 12)
        while len(chunk := file.read(8)) == 8 and any(chunk):
            length = int.from_bytes(chunk[4:], "little")
            if chunk[:4] == b"data":
                if size - file.tell() < length < _UNKNOWN_WAV_SIZE:
                    raise Fault(_CUT_OFF)
                break
            file.seek(length + length % 2, os.SEEK_CUR)
    file.seek(origin)
    return format


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except av.FFmpegError as error:
            # Tags between the frames of an MP3 file arrive as packets, which players skip too.
            if container.format.name != "mp3":
                raise Fault("damaged or cut off") from error


def _blocks(frames: Iterable[av.AudioFrame], size: int) -> Iterator[tuple[int, np.ndarray]]:
    """The frames joined into arrays [channels, samples] of at least `size` samples, each with its rate."""
    for (rate, channels), run in itertools.groupby(frames, lambda frame: (frame.sample_rate, frame.layout.nb_channels)):
        queue = av.AudioFifo()
        for frame in itertools.chain(run, [None]):
            if frame is not None:
                frame.pts = None
                queue.write(frame)
            if (frame is None or queue.samples >= size) and (block := queue.read()) is not None:
                samples = block.to_ndarray()
                yield rate, samples if block.format.is_planar else samples.reshape(-1, channels).T


def _mono(blocks: Iterable[tuple[int, np.ndarray]], channel: int | None) -> Iterator[tuple[int, Samples]]:
    for rate, block in blocks:
        if channel is not None and not 0 <= channel < len(block):
            held = "only channel 0" if len(block) == 1 else f"channels 0 to {len(block) - 1}"
            raise Fault(f"has no channel {channel}: it has {held}")
        yield rate, mixed_down(block if channel is None else block[channel : channel + 1])


def _whole(container: InputContainer, block_size: int = _BLOCK) -> Iterator[tuple[int, np.ndarray]]:
    count = 0
    for rate, block in _blocks(_frames(container), block_size):
        count += block.shape[1]
        yield rate, block
    _check_length(container, count)


def _check_length(container: InputContainer, count: int) -> None:
    if container.format.name in _FORMATS_OF_EXACT_LENGTH and count < (container.streams.audio[0].duration or 0):
        raise Fault(_CUT_OFF)


def _cut(container: InputContainer, start: float, end: float | None) -> Iterator[tuple[int, np.ndarray]]:
    """The samples that the cut would hold as a file of its own."""
    span = f"the cut from {start:g} s to {'the end' if end is None else f'{end:g} s'}"
    if not 0 <= start < (math.inf if end is None else end):
        raise Fault(f"{span} does not run forwards from 0 s or later")
    outside = Fault(f"{span} lies outside the file")
    rate = container.streams.audio[0].sample_rate
    # No recording is as long as this, and seeks overflow beyond it.
    if max(start, end or 0) > 1e7:
        raise outside
    first, last = round(start * rate), None if end is None else round(end * rate)
    position, frames = _frames_from(container, start - _RUN_UP)
    for _, block in _blocks(frames, _BLOCK // 4):
        if position + block.shape[1] > first:
            part = slice(max(first - position, 0), None if last is None else last - position)
            yield rate, block[:, part]
        position += block.shape[1]
        if last is not None and position >= last:
            return
    if position <= first:
        raise outside
    _check_length(container, position)
    if last is not None and last > position + _END_SLACK * rate:
        raise Fault(f"{span} ends after the file, which lasts {position / rate:.1f} s")


def _frames_from(container: InputContainer, seconds: float) -> tuple[int, Iterable[av.AudioFrame]]:
    """The frames from that time or earlier, and the number of samples before them."""
    stream, frames = container.streams.audio[0], _frames(container)
    kind = container.format.name.split(",")[0]
    seekable = kind in _FORMATS_OF_EXACT_SEEKS or (kind in _PCM_FORMATS and str(stream.name).startswith("pcm_"))
    if seconds <= 0 or not seekable or not stream.time_base or (opening := next(frames, None)) is None:
        return 0, frames
    if opening.pts is None:
        return 0, itertools.chain([opening], frames)
    samples_per_tick = stream.time_base * stream.sample_rate
    if kind in _FORMATS_OF_EXACT_LENGTH and stream.duration:
        seconds = min(seconds, max(stream.duration / stream.sample_rate - _RUN_UP, 0))
    container.seek(opening.pts + int(seconds / stream.time_base), stream=stream)
    frames = _frames(container)
    if (frame := next(frames, None)) is None:
        return 0, frames
    if frame.pts is None:
        raise Fault("has no timestamps by which to find a cut")
    position = round((frame.pts - opening.pts) * samples_per_tick)
    # Matroska counts milliseconds, but frames of one size can only begin at certain samples.
    nearest = opening.samples + round((position - opening.samples) / frame.samples) * frame.samples
    if abs(nearest - position) < 1.5 * samples_per_tick - 1:
        position = nearest
    return position, itertools.chain([frame], frames)
