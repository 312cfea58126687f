"""Encoded utterances on disk, found by the content of their files and by all that shaped them."""

import hashlib
import inspect
import json
import os
import shutil
import struct
import uuid
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import av
import torch
from filelock import FileLock, Timeout
from safetensors.torch import save
from torch import Tensor

from emotion.data.manifest import Utterance
from emotion.data.reading import Clip
from emotion.errors import InputError
from emotion.files import source_digest, write_atomically
from emotion.pipeline.pipeline import Pipeline

#: The code that an encoding passes through. Editing any of it starts a new cache.
ENCODING_CODE = (
    "audio/*.py",
    "pcm.py",
    "ragged.py",
    "data/bandwidth.py",
    "data/reading.py",
    "data/scenes.py",
    "data/signature.py",
    "data/usable.py",
    "inference/cutting.py",
    "inference/segments.py",
    "inference/speech.py",
    *(f"training/{name}.py" for name in ("augmentation", "cache", "encoding")),
    *(f"{package}/**/*.py" for package in ("kernels", "frontends", "pipeline", "models")),
)
#: The cache's folders, and the entries and drafts in them. Nothing else is ever deleted.
FOLDERS, ENTRIES = "[0-9a-f]" * 16, f"*{'[0-9a-f]' * 32}*"
#: Begins the name of a folder that lasts for one run.
SCRATCH = "scratch-"
#: An entry is float32 frames, its layout as JSON, its `Clip`, and then the sizes of those two and a CRC-32 of all.
TRAILER = struct.Struct("<III")


class Piece(NamedTuple):
    """An utterance or a piece of a long one, as it is or as an augmented copy."""

    #: 0 for the audio as it is. Copies count from 1.
    copy: int
    seconds: float
    #: The length of the sequence of each of its parts.
    steps: Sequence[int]


class Encoded(NamedTuple):
    """An utterance's pieces, and the frames [steps, width] of all their sequences in turn."""

    pieces: Sequence[Piece]
    frames: Tensor
    unvoiced: bool


class Entry(NamedTuple):
    """An `Encoded` whose frames lie at the start of a file."""

    path: Path
    pieces: Sequence[Piece]
    width: int
    unvoiced: bool
    clip: Clip


class Cache:
    """A folder with one file for each utterance. Runs can share it, and nothing in it is evicted while it is open."""

    def __init__(self, cache_dir: Path, name: str) -> None:
        self.folder = cache_dir / "encoded" / name
        self._in_use = FileLock(self.folder / f"{uuid.uuid4()}.lock", thread_local=False)
        # Many utterances may be cut from one long recording.
        self._file_digest = cache(_file_digest)
        try:
            with FileLock(self.folder.parent / ".lock"):
                self._in_use.acquire()
        except OSError as error:
            raise InputError(f"Cannot write to {cache_dir} ({error.strerror}). Choose another cache_dir.") from error

    def path(self, utterance: Utterance) -> Path:
        key = f"{self._file_digest(utterance.path)} {utterance.start} {utterance.end} {utterance.channel}"
        return self.folder / hashlib.sha256(key.encode()).hexdigest()[:32]

    def get(self, utterance: Utterance) -> Entry | None:
        """The utterance's entry. None if it is missing or damaged."""
        path = self.path(utterance)
        try:
            content = path.read_bytes()
            layout_size, clip_size, checksum = TRAILER.unpack(content[-TRAILER.size :])
        except (OSError, struct.error):
            return None
        if zlib.crc32(memoryview(content)[:-4]) != checksum or not layout_size:
            return None
        with suppress(OSError):
            os.utime(path)
        facts = content[-(layout_size + clip_size + TRAILER.size) : -TRAILER.size]
        pieces, width, unvoiced = json.loads(facts[:layout_size])
        return Entry(path, [*map(Piece._make, pieces)], width, unvoiced, Clip.from_bytes(facts[layout_size:]))

    def put(self, utterance: Utterance, encoded: Encoded, clip: Clip) -> Entry:
        entry = Entry(self.path(utterance), encoded.pieces, encoded.frames.shape[1], encoded.unvoiced, clip)
        layout, facts = json.dumps([entry.pieces, entry.width, entry.unvoiced]).encode(), clip.to_bytes()
        frames = encoded.frames.to(torch.float32).contiguous().numpy().data
        content = b"".join([frames, layout, facts, struct.pack("<II", len(layout), len(facts))])
        write_atomically(entry.path, content + struct.pack("<I", zlib.crc32(content)))
        return entry

    def close(self) -> None:
        self._in_use.release()


def trim(cache_dir: Path, gigabytes: float) -> None:
    """Delete scratch folders, and the entries that were used longest ago until the rest fit. 0 deletes no entry."""
    root = cache_dir / "encoded"
    with FileLock(root / ".lock"):
        for folder in filter(_is_idle, root.glob(SCRATCH + FOLDERS)):
            shutil.rmtree(folder, ignore_errors=True)
        idle = filter(_is_idle, root.glob(FOLDERS)) if gigabytes else ()
        entries = [(path.stat(), path) for folder in idle for path in folder.glob(ENTRIES)]
        excess = sum(status.st_size for status, _ in entries) - gigabytes * 1e9
        for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime):
            if excess <= 0:
                break
            path.unlink()
            excess -= status.st_size


def fingerprint(pipeline: Pipeline, preprocessing: str = "") -> str:
    """A digest of all that shapes an encoding. The head is no part of it, so sweeps over heads share entries."""
    shaping = [pipeline.settings[name] for name in ("frontend", "level", "voiced_parts")]
    libraries = av.__version__, version("silero-vad")
    digest = hashlib.sha256(
        json.dumps([shaping, preprocessing, libraries, source_digest(*ENCODING_CODE)], sort_keys=True).encode()
    )
    for module in pipeline.frozen_stages():
        digest.update(repr(module).encode())
        digest.update(save({name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()}))
        # It may come from another package. A class that is defined in a notebook has no file.
        with suppress(OSError, TypeError):
            digest.update(Path(inspect.getfile(type(module))).read_bytes())
    return digest.hexdigest()[:16]


def _is_idle(folder: Path) -> bool:
    """Whether no run has it open. The locks that finished or killed runs left behind are deleted."""
    for path in folder.glob("*.lock"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            return False
        path.unlink(missing_ok=True)
    return True


def _file_digest(path: Path) -> str:
    """A digest of a file's content. A file that cannot be hashed gets one that is never found again."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return uuid.uuid4().hex
