"""Brings whatever a user hands over into the form that a front end takes."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from emotion.audio import AudioError, Samples, convert, decode_pieces
from emotion.audio.channels import as_array
from emotion.data.usable import AudioRequirements, as_sequence, read_sequence, require_usable_length
from emotion.errors import require
from emotion.pcm import Fault


@dataclass(frozen=True)
class Channel:
    """One channel of a recording, counted from 0."""

    audio: "Audio"
    number: int


#: Samples as a NumPy array, a tensor or a list.
Array = ArrayLike
#: A file's path, an open binary file, samples, or one channel of any of these.
Audio = str | os.PathLike[str] | BinaryIO | Array | Channel

#: Far above any scale that audio is stored in, and low enough for its power to fit float32.
LARGEST_SAMPLE = 1e12
UNNAMED = "The audio"


def channel_of(audio: Audio, channel: int | None) -> Audio:
    """One channel of the audio. With None, the audio as it is, whose channels will be mixed down."""
    require_channel(channel)
    return audio if channel is None else Channel(audio, channel)


def require_channel(channel: object) -> None:
    require(
        channel is None or (isinstance(channel, Integral) and not isinstance(channel, bool) and int(channel) >= 0),
        f"`channel` takes one channel's number, counted from 0, not {channel!r}.",
    )


def name_of(audio: Audio) -> object:
    if isinstance(audio, Channel):
        return name_of(audio.audio)
    return audio if _is_path(audio) else getattr(audio, "name", None) or UNNAMED


def audio_pieces(audio: Any, sample_rate: int | None, model: AudioRequirements) -> Iterator[Samples]:
    """Mono samples at the model's rate, piece by piece."""
    audio, channel = (audio.audio, audio.number) if isinstance(audio, Channel) else (audio, None)
    if not (_is_path(audio) or hasattr(audio, "read")):
        samples = _as_array(audio)
        if sample_rate is None:
            raise AudioError(UNNAMED, "samples need their rate: pass it as `sample_rate`")
        return chunk_pieces([samples], sample_rate, model, channel)
    if sample_rate is not None:
        raise AudioError(name_of(audio), "a file states its own rate: leave `sample_rate` out")
    source = os.fspath(audio) if _is_path(audio) else audio
    if _is_path(audio) and Path(audio).suffix.lower() == ".npy":
        raise AudioError(source, "a sequence, but this model takes audio")
    return _checked(decode_pieces(source, model.sample_rate, channel), name_of(audio), model)


def chunk_pieces(
    chunks: Iterable[Array], sample_rate: int | None, model: AudioRequirements, channel: int | None = None
) -> Iterator[Samples]:
    """`audio_pieces` for chunks of samples, which are at the model's rate unless another is given."""
    require_channel(channel)
    source_rate = model.sample_rate if sample_rate is None else sample_rate
    return _checked(convert(map(_as_array, chunks), source_rate, model.sample_rate, channel), UNNAMED, model)


def sequence_of(source: Any, columns: int) -> Samples:
    """The input of a model on precomputed features, from a `.npy` file or an array."""
    if isinstance(source, Channel):
        raise AudioError(name_of(source), "a model on precomputed features takes no channel")
    if _is_path(source):
        return read_sequence(Path(source), columns)
    if hasattr(source, "read"):
        raise AudioError(name_of(source), "a stream, but this model takes .npy files or arrays")
    return as_sequence("The sequence", _as_array(source), columns)


def _is_path(audio: Audio) -> bool:
    return isinstance(audio, str | os.PathLike)


def _as_array(values: Any) -> np.ndarray:
    # No tensor can exist before torch is imported.
    if (torch := sys.modules.get("torch")) and isinstance(values, torch.Tensor):
        return (values.float() if values.is_floating_point() else values).numpy(force=True)
    try:
        return as_array(values)
    except Fault as fault:
        raise AudioError(UNNAMED, str(fault)) from None


def _checked(pieces: Iterable[Samples], name: object, model: AudioRequirements) -> Iterator[Samples]:
    count = 0
    for piece in pieces:
        if np.abs(piece).max(initial=0) > LARGEST_SAMPLE:
            raise AudioError(name, f"holds samples beyond ±{LARGEST_SAMPLE:g}, where full scale is ±1")
        count += len(piece)
        yield piece
    require_usable_length(name, count, model)
