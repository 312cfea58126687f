"""Checks what FFmpeg takes on trust: above all, the size that a WAV, AIFF or CAF header gives its audio."""

import os
import re
from dataclasses import dataclass
from typing import BinaryIO, Literal

from emotion.pcm import Fault

CUT_OFF = "cut off: it holds less audio than its header says"
_JOINED = "several files joined byte by byte, each with its own header: join them in an audio editor"
#: Bytes by which a header may be wrong either way without any audio to speak of being lost.
SLACK = 1024
#: What tagging programs append, with or without a valid size.
_TAGS = (b"ID3", b"id3 ", b"TAG", b"APETAGEX", b"LIST")
#: A walk over a file's tags or boxes gives up after so many.
_MOST_PARTS = 100


@dataclass(frozen=True)
class Layout:
    """How a format frames its chunks. Lengths are in bytes."""

    #: FFmpeg's name for it.
    format: str
    order: Literal["little", "big"]
    first_chunk: int = 12
    name_length: int = 4
    size_length: int = 4
    alignment: int = 2
    #: The part of a chunk's own header that its size counts.
    counted: int = 0

    @property
    def header_length(self) -> int:
        return self.name_length + self.size_length

    def size(self, header: bytes) -> int:
        return int.from_bytes(header[self.name_length : self.header_length], self.order) - self.counted


_WAV, _AIFF = Layout("wav", "little"), Layout("aiff", "big")
#: By a file's bytes 0 to 4, and 8 to 12 where other formats begin alike.
_LAYOUTS = {
    b"RIFFWAVE": _WAV,
    b"RF64WAVE": _WAV,
    b"BW64WAVE": _WAV,
    b"RIFXWAVE": Layout("wav", "big"),
    b"FORMAIFF": _AIFF,
    b"FORMAIFC": _AIFF,
    b"riff": Layout("w64", "little", first_chunk=40, name_length=16, size_length=8, alignment=8, counted=24),
    b"caff": Layout("caf", "big", first_chunk=8, size_length=8, alignment=1),
}


@dataclass(frozen=True)
class AudioChunk:
    """Where the audio begins, its size according to the header, and the place and length of that number."""

    layout: Layout
    start: int
    size: int
    field: int
    field_length: int

    @property
    def size_is_unknown(self) -> bool:
        """Programs that stream a file cannot know its size, and write one of about half the largest or more."""
        return self.size >= 0x7F << 8 * (self.field_length - 1)


def audio_chunk(file: BinaryIO) -> AudioChunk | None:
    """Find the chunk that holds the audio. None for other formats, and for a header that is too damaged to tell."""
    file.seek(0)
    origin = _id3_length(file.read(10))
    file.seek(origin)
    head = file.read(12)
    if not (layout := _LAYOUTS.get(head[:4] + head[8:]) or _LAYOUTS.get(head[:4])):
        return None
    end, start, long_size = file.seek(0, os.SEEK_END), origin + layout.first_chunk, None
    while start + layout.header_length <= end:
        file.seek(start)
        header = file.read(layout.header_length)
        start, size = start + len(header), layout.size(header)
        if header[:4] == b"ds64":
            # RF64 keeps the size of the audio here, after that of the file.
            long_size = int.from_bytes(file.read(16)[8:], "little"), start + 8, 8
        elif header[:4] in (b"data", b"SSND"):
            place = long_size or (max(size, 0), start - layout.size_length, layout.size_length)
            return AudioChunk(layout, start, *place)
        if size < 0 or not any(header):
            break
        start += size + -size % layout.alignment
    return None


def _id3_length(head: bytes) -> int:
    """The bytes of the ID3v2 tag that begins so, or 0. Its size has seven bits a byte, and omits header and footer."""
    if len(head) < 10 or not head.startswith(b"ID3"):
        return 0
    return sum((byte & 127) << 7 * (3 - place) for place, byte in enumerate(head[6:10])) + (20 if head[5] & 16 else 10)


def corrected_size(file: BinaryIO, chunk: AudioChunk) -> bytes:
    """What the header's size field should hold if audio goes on past it, as after a recorder's crash. Else nothing."""
    held = file.seek(0, os.SEEK_END) - chunk.start
    if chunk.size > held:
        # Some programs count the header as audio.
        if chunk.size > held + chunk.start + SLACK and not chunk.size_is_unknown:
            raise Fault(CUT_OFF)
        return b""
    if held - chunk.size <= SLACK:
        return b""
    _refuse_another_file(file, chunk.layout, chunk.start + chunk.size)
    if not _audio_follows(file, chunk, held - chunk.size):
        return b""
    size = min(held + chunk.layout.counted, 256**chunk.field_length - 1)
    return size.to_bytes(chunk.field_length, chunk.layout.order)


def _refuse_another_file(file: BinaryIO, layout: Layout, end: int) -> None:
    """Refuse a second file after the audio and its tags, which FFmpeg would skip."""
    for _ in range(_MOST_PARTS):
        file.seek(end)
        ahead = file.read(layout.alignment + 24)
        # Not every program pads a chunk.
        header = ahead.lstrip(b"\0")
        end += len(ahead) - len(header)
        if header[:4] in (b"RIFF", b"RF64", b"FORM", b"riff", b"caff"):
            raise Fault(_JOINED)
        if not re.match(rb"ID3|[ -~]{4}|TAG", header) or layout.size(header) < 0:
            return
        end += 128 if header[:3] == b"TAG" else _id3_length(header) or layout.header_length + layout.size(header)


def refuse_joined_mp4(file: BinaryIO) -> None:
    """Refuse MP4 files joined byte by byte. FFmpeg would read only the first, unless they are fragmented."""
    start = 0
    names: list[bytes] = []
    while len(names) < _MOST_PARTS and file.seek(start) == start and len(header := file.read(16)) >= 8:
        names.append(header[4:8])
        size = int.from_bytes(header[:4])
        # A size of 1 stands for a longer one after the name.
        if (size := int.from_bytes(header[8:]) if size == 1 else size) < 8:
            break
        start += size
    if names.count(b"ftyp") > 1 and b"moof" not in names:
        raise Fault(_JOINED)


def _audio_follows(file: BinaryIO, chunk: AudioChunk, left: int) -> bool:
    """Whether the bytes after the stated end are anything but another chunk, a tag or padding."""
    layout, end = chunk.layout, chunk.start + chunk.size
    # Not every program pads a chunk.
    for padding in {0, -chunk.size % layout.alignment}:
        file.seek(end + padding)
        header = file.read(layout.header_length)
        if header.startswith(_TAGS) or (all(32 <= byte < 127 for byte in header[:4]) and layout.size(header) <= left):
            return False
    file.seek(end)
    return any(block.strip(b"\0") for block in iter(lambda: file.read(1 << 16), b""))


def is_chained_ogg(file: BinaryIO) -> bool:
    """Whether the last page belongs to no stream that the file begins with. Each link's timestamps start again."""
    longest_page = 1 << 16
    file.seek(0)
    opening = file.read(longest_page)
    file.seek(max(file.seek(0, os.SEEK_END) - longest_page, 0))
    # A page's header has its flags at byte 5, where 2 opens a stream, and its stream's serial number at byte 14.
    serials = re.findall(rb"OggS\0[\0-\7].{8}(.{4})", file.read(longest_page), re.DOTALL)
    first_pages = opening[: match.start()] if (match := re.search(rb"OggS\0[^\2]", opening)) else opening
    return bool(serials) and serials[-1] not in first_pages
