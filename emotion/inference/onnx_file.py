"""The exported file: one graph, and in its metadata all else that prediction needs. It may come from a stranger."""

import base64
import json
import mmap
import zlib
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from emotion import __version__
from emotion.errors import InputError, require, require_range, require_switches
from emotion.files import GIT_LFS_POINTER
from emotion.inference.lengths import LONGEST_WHOLE, Lengths
from emotion.inference.onnx_wire import metadata, metadata_entry, require_self_contained
from emotion.pcm import HIGHEST_RATE, LOWEST_RATE

FORMAT = 1
VERSION_KEY, FORMAT_KEY, TRIMMER_KEY, CHECKSUM_KEY = "emotion_version", "emotion_format", "trimmer", "emotion_crc32"
#: Protobuf's limit.
LARGEST_FILE = 2**31 - 1


@dataclass(frozen=True)
class ModelInfo:
    """What prediction needs beside the graph. Each field is a JSON entry of the metadata. A new one needs a default."""

    labels: list[str]
    sample_rate: int
    shortest_samples: int
    longest_seconds: float
    piece_seconds: float
    #: The lowest and highest of each rating, in the labels' order. None for a model of classes.
    ranges: list[tuple[float, float]] | None
    neutral_scores: dict[str, float]
    speech_test: bool
    synthetic: bool

    def __post_init__(self) -> None:
        names = {label for label in self.labels if isinstance(label, str)}
        require(names and len(names) == len(self.labels), "Its labels are not distinct names.")
        require_range("Its sample rate", self.sample_rate, LOWEST_RATE, HIGHEST_RATE, whole=True)
        require_range("Its shortest clip", self.shortest_samples, 1, LONGEST_WHOLE * self.sample_rate, whole=True)
        Lengths(self.longest_seconds, self.piece_seconds)
        require_switches(speech_test=self.speech_test, synthetic=self.synthetic)

    @property
    def lengths(self) -> Lengths:
        return Lengths(self.longest_seconds, self.piece_seconds)


@dataclass(frozen=True)
class Exported:
    info: ModelInfo
    #: ONNX models. The second is `TrimAndLevel` alone, which the speech test needs.
    model: memoryview
    trimmer: memoryview


def file_content(model: bytes, trimmer: bytes, info: ModelInfo) -> bytes:
    entries = {name: json.dumps(value) for name, value in asdict(info).items()}
    entries |= {VERSION_KEY: __version__, FORMAT_KEY: str(FORMAT), TRIMMER_KEY: base64.b64encode(trimmer).decode()}
    content = b"".join([model, *(metadata_entry(*entry) for entry in entries.items())])
    return content + _seal(content)


def read_exported(path: Path) -> Exported:
    require(path.is_file(), f"There is no model file at {path}.")
    try:
        require(0 < path.stat().st_size <= LARGEST_FILE, f"{path} is not an emotion model, or it is damaged.")
        with path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from None
    return parsed(content, path)


def parsed(content: memoryview, name: object) -> Exported:
    """An intact file of a known format, which refers to nothing outside itself."""
    is_pointer = content[: len(GIT_LFS_POINTER)] == GIT_LFS_POINTER
    require(not is_pointer, f"{name} is not an emotion model but a Git LFS pointer: run `git lfs pull`.")
    try:
        entries = metadata(content)
    except ValueError as error:
        raise InputError(f"{name} is not an emotion model, or it is damaged or cut off ({error}).") from None
    require(VERSION_KEY in entries, f"{name} was not written by `emotion export`, or it is cut off.")
    require(
        FORMAT_KEY in entries,
        f"{name} is from an earlier version of emotion, and lacks what prediction needs. Export the model again.",
    )
    require(entries[FORMAT_KEY] == str(FORMAT), f"{name} is from a newer version of emotion. Upgrade to open it.")
    end = len(content) - len(_seal(b""))
    require(
        content[end:] == _seal(content[:end]),
        f"{name} is damaged, or was edited: its content does not match its checksum.",
    )
    try:
        trimmer = memoryview(base64.b64decode(entries[TRIMMER_KEY]))
        require_self_contained(content)
        require_self_contained(trimmer)
        info = ModelInfo(
            **{each.name: json.loads(entries[each.name]) for each in fields(ModelInfo) if each.name in entries}
        )
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be used ({str(error).rstrip('.')}).") from error
    return Exported(info, content, trimmer)


def _seal(content: bytes | memoryview) -> bytes:
    """The last entry, with the checksum of all before it."""
    return metadata_entry(CHECKSUM_KEY, f"{zlib.crc32(content):08x}")
