"""Opens a file or a stream with PyAV, and names the cause when that fails."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from emotion.audio.headers import SLACK, audio_chunk, corrected_size, is_chained_ogg, refuse_joined_mp4
from emotion.errors import InputError
from emotion.files import GIT_LFS_POINTER
from emotion.pcm import Fault

_OPTIONS = {
    # Python opens the file. FFmpeg may open nothing, so a playlist reaches neither other files nor the network.
    "protocol_whitelist": "none",
    # Otherwise most of a WAV file's time goes into looking for compressed audio disguised as PCM.
    "max_probe_packets": "0",
}
#: FFmpeg would study some seconds of sound before giving any, which delays a pipe and is wasted on WAV and FLAC.
_NO_READING_AHEAD = {"analyzeduration": "1"}
#: In bytes. Smaller packets cost more Python calls, and larger ones slow FFmpeg's study of the first.
_LARGE_WAV_PACKETS = {"max_size": "8192"}
#: Bytes that FFmpeg asks Python for at a time.
_BUFFER = 1 << 17
#: Bytes kept from the beginning of a pipe, to explain a failure.
_HEAD = 1 << 16

_NOT_AUDIO = "not audio, or its header is damaged or cut off"


class AudioError(InputError):
    """Audio that cannot be used. `cause` says why, without the name."""

    def __init__(self, name: object, cause: str) -> None:
        super().__init__(name, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


@contextmanager
def opened(source: str | Path | BinaryIO) -> Iterator[tuple[InputContainer, bool]]:
    """The source's container, and whether seeks work in it. What goes wrong in the block becomes an `AudioError`."""
    name = source if isinstance(source, str | Path) else getattr(source, "name", "The stream")
    try:
        with ExitStack() as stack:
            file = stack.enter_context(Path(source).open("rb")) if isinstance(source, str | Path) else source
            if getattr(file, "closed", False):
                raise Fault("already closed")
            if isinstance(file, io.TextIOBase) or not getattr(file, "readable", lambda: True)():
                raise Fault("not open for reading bytes: open it with mode 'rb'")
            reader: Any = _File(file) if getattr(file, "seekable", bool)() else stack.enter_context(_Pipe(file))
            try:
                container = av.open(reader, "r", reader.format, buffer_size=_BUFFER, container_options=reader.options)
                stack.enter_context(container)
                if not container.streams.audio:
                    raise Fault("has no sound track")
                decoder = sound_track(container).codec_context
                if decoder is None or not decoder.sample_rate:
                    raise Fault(reader.failure())
                decoder.thread_count = 1
                yield container, reader.may_seek
            except av.FFmpegError as error:
                raise Fault(reader.failure()) from error
    except Fault as fault:
        raise AudioError(name, str(fault)) from None
    except (FileNotFoundError, NotADirectoryError):
        raise AudioError(name, "missing") from None
    except IsADirectoryError:
        raise AudioError(name, "a folder, not a file") from None
    except UnicodeEncodeError:
        raise AudioError(name, "its name cannot be written in this locale: use a UTF-8 one") from None
    except OSError as error:
        raise AudioError(name, f"cannot be read ({error.strerror or error})") from None


def sound_track(container: InputContainer) -> av.AudioStream:
    """The track that a player chooses: the first that is marked as the default, or else the first."""
    tracks = container.streams.audio
    return next((track for track in tracks if track.disposition & av.stream.Disposition.default), tracks[0])


class _File:
    """A seekable file from its present position on, with the true size of its audio in its header."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._origin = file, file.tell()
        self._field, self._size = 0, b""
        self._head = file.read(24)
        if not self._head:
            ended = "already read to its end: call seek(0) on it first"
            raise Fault(ended if self._origin else "an empty file")
        view: Any = self
        if chunk := audio_chunk(view):
            self._field, self._size = chunk.field, corrected_size(view, chunk)
        elif self._head[4:8] == b"ftyp":
            refuse_joined_mp4(view)
        self.may_seek = not (self._head.startswith(b"OggS") and is_chained_ogg(view))
        self.seek(0)
        self.format = "wav" if chunk and chunk.layout.format == "wav" else "flac" if self._head[:4] == b"fLaC" else None
        self.options = _OPTIONS | (_NO_READING_AHEAD if self.format else {})
        if self.format == "wav":
            self.options |= _LARGE_WAV_PACKETS

    def read(self, size: int) -> bytes:
        if not self._size or (start := self.tell()) >= self._field + len(self._size):
            return self._file.read(size)
        content = bytearray(self._file.read(size))
        for index, byte in enumerate(self._size, self._field - start):
            if 0 <= index < len(content):
                content[index] = byte
        return bytes(content)

    def tell(self) -> int:
        return self._file.tell() - self._origin

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Seek, or return -1. A damaged header can send FFmpeg anywhere, and PyAV prints what is raised here."""
        try:
            return self._file.seek(offset + self._origin * (whence == os.SEEK_SET), whence) - self._origin
        except (OSError, ValueError, OverflowError):
            return -1

    def failure(self) -> str:
        if self._head[4:8] == b"ftyp":
            return "an MP4 or M4A file whose index is missing or damaged, as when a recording or a copy is cut off"
        if self._origin:
            return f"not audio from byte {self._origin:,} on, where it stands: call seek(0) on it first"
        return _not_audio(self._head)


class _Pipe:
    """Gives FFmpeg what has arrived without waiting for more, and carries Ctrl-C past PyAV, which would lose it."""

    format, may_seek = None, False

    def __init__(self, file: BinaryIO) -> None:
        self._read = getattr(file, "read1", file.read)
        self._interrupted = False
        self._head, self._count, self._unread = b"", 0, b""
        self._unread = self.read(8)
        # MPEG streams and FLV have no list of their tracks, which FFmpeg must find by reading ahead.
        listed = not (self._head.startswith((b"G", b"\0\0\1", b"FLV")) or self._head[4:5] == b"G")
        self.options = _OPTIONS | (_NO_READING_AHEAD if listed else {})

    def read(self, size: int) -> bytes:
        if self._unread:
            content, self._unread = self._unread[:size], self._unread[size:]
            return content
        try:
            content = b"" if self._interrupted else self._read(size)
        except KeyboardInterrupt:
            self._interrupted = True
            return b""
        if self._count < _HEAD:
            self._head += content
        self._count += len(content)
        return content

    def failure(self) -> str:
        if not self._head:
            return "nothing arrived: the stream is empty or was already read to its end"
        if self._head[4:8] == b"ftyp" or self._head[:4] == b"caff":
            return "an MP4, M4A or CAF file whose index does not come first cannot be read from a pipe: give its path"
        return _not_audio(self._head)

    def __enter__(self) -> "_Pipe":
        return self

    def __exit__(self, failed: object, *details: object) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        if not failed and self._outlasts_header():
            raise Fault("holds more audio than its header says, which a pipe cannot give: give its path")

    def _outlasts_header(self) -> bool:
        chunk = audio_chunk(io.BytesIO(self._head))
        # FFmpeg reads a WAV stream of size 0 to its end.
        if not chunk or chunk.size_is_unknown or (chunk.layout.format == "wav" and not chunk.size):
            return False
        # The file's own size also covers any tags after the audio.
        end = max(chunk.start + chunk.size, chunk.layout.size(self._head))
        return self._count > end + SLACK


def _not_audio(head: bytes) -> str:
    pointer = head.startswith(GIT_LFS_POINTER)
    return "a Git LFS pointer, not the audio: run `git lfs pull`" if pointer else _NOT_AUDIO
