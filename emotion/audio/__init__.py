"""Turns files, streams and arrays into mono float32 samples at one rate, with full scale at ±1."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from emotion.audio.channels import channels_first, mono
from emotion.audio.decoding import BLOCK, cut, whole
from emotion.audio.opening import AudioError, opened
from emotion.folders import files_under
from emotion.pcm import Fault, Samples, at_rate

__all__ = [
    "AUDIO_SUFFIXES",
    "AudioError",
    "Samples",
    "audio_files",
    "channel_count",
    "convert",
    "decode",
    "decode_pieces",
]

AUDIO_SUFFIXES = frozenset({
    ".aif", ".aifc", ".aiff", ".ape", ".au", ".bwf", ".caf", ".flac", ".nist", ".rf64", ".snd", ".sph", ".w64", ".wav",
    ".wave", ".wv",
    ".3ga", ".aac", ".ac3", ".amr", ".awb", ".m4a", ".m4b", ".mka", ".mp2", ".mp3", ".mpga", ".oga", ".ogg", ".opus",
    ".spx", ".weba", ".wma",
    ".3g2", ".3gp", ".3gpp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
    ".mxf", ".ogv", ".webm", ".wmv",
})  # fmt: skip


def audio_files(folder: str | Path) -> list[Path]:
    """The recordings at any depth under a folder, sorted."""
    return files_under(Path(folder), AUDIO_SUFFIXES)


def channel_count(path: str | Path) -> int:
    """The number of channels in a file's first decoded frame.

    Its header may give another number, as that of parametric stereo AAC does.
    """
    with opened(path) as (container, _):
        return next((len(block) for _, block in whole(container, 1)), 1)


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
    with opened(path) as (container, may_seek):
        blocks = whole(container) if not start and end is None else cut(container, start or 0.0, end, may_seek)
        for piece in at_rate(mono(blocks, channel), sample_rate):
            pieces.append(piece)
            count += len(piece)
            if longest is not None and count > math.ceil(longest * sample_rate):
                raise Fault(f"too long: the limit is {longest:g} s")
    return np.concatenate(pieces)


def decode_pieces(source: str | Path | BinaryIO, sample_rate: int, channel: int | None = None) -> Iterator[Samples]:
    """The sound of a file or of a binary stream, piece by piece as it arrives."""
    with opened(source) as (container, _):
        on_disk = isinstance(source, str | Path) and Path(source).is_file()
        yield from at_rate(mono(whole(container, BLOCK if on_disk else 1), channel), sample_rate)


def convert(
    chunks: Iterable[ArrayLike], source_rate: int, sample_rate: int, channel: int | None = None
) -> Iterator[Samples]:
    """Mix down and resample chunks of samples, exactly as `decode` would a file of them.

    A chunk is float or 8, 16 or 32-bit PCM, shaped [samples], [samples, channels] or [channels, samples].
    """
    try:
        yield from at_rate(mono(((source_rate, chunk) for chunk in channels_first(chunks)), channel), sample_rate)
    except Fault as fault:
        raise AudioError("The audio", str(fault)) from None
