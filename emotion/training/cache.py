"""Encoded utterances on disk, found by the content of their files and by all that shaped them."""

import hashlib
import inspect
import json
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import av
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

import emotion
from emotion.data.manifest import Utterance
from emotion.data.reading import Clip
from emotion.files import write_atomically
from emotion.pipeline.pipeline import Pipeline

#: The code that an encoding passes through. Editing any of it starts a new cache.
ENCODING_CODE = (
    "audio/*.py",
    "pcm.py",
    "ragged.py",
    "data/bandwidth.py",
    "data/reading.py",
    "data/signature.py",
    "inference/cutting.py",
    "inference/segments.py",
    "inference/speech.py",
    "training/augmentation.py",
    "training/datamodule.py",
    "training/scenes.py",
    "kernels/*.py",
    "frontends/*.py",
    "pipeline/*.py",
    "models/*.py",
)
#: Entries and their drafts, below the cache's root. Nothing else there is ever deleted.
OWN_FILES = f"{'[0-9a-f]' * 16}/*{'[0-9a-f]' * 32}*"


@dataclass(frozen=True)
class Piece:
    """One waveform through the pipeline: an utterance or a piece of a long one, as it is or as a copy."""

    #: 0 for the audio as it is. Augmented copies count from 1.
    copy: int
    seconds: float
    #: [steps, size] for each of its parts.
    sequences: Sequence[Tensor]


@dataclass(frozen=True)
class Encoded:
    pieces: Sequence[Piece]
    unvoiced: bool
    clip: Clip


class Cache:
    """One file an utterance, written atomically, so that runs can share it and a killed run cannot spoil it."""

    def __init__(self, folder: Path, gigabytes: float, pipeline: Pipeline, feed: str) -> None:
        """`feed` tells apart the ways in which audio is cut and copied before the pipeline."""
        self._folder = folder / "encoded" / _fingerprint(pipeline, feed)
        self._limit = gigabytes * 1e9
        # Sequences are scaled anew for each fold, so their encodings would never be used again.
        self._enabled = pipeline.takes_audio and gigabytes > 0
        self._written = 0
        # Many utterances may be cut from one long recording.
        self._file_digest = cache(_file_digest)

    def get(self, utterance: Utterance) -> Encoded | None:
        if not (entry := self._entry(utterance)):
            return None
        try:
            tensors = load(entry.read_bytes())
        except (OSError, SafetensorError):
            return None
        with suppress(OSError):
            os.utime(entry)
        layout, unvoiced = json.loads(tensors["facts"].numpy().tobytes())
        frames = tensors["frames"].split([sum(steps) for _, _, steps in layout])
        pieces = [
            Piece(copy, length, own.split(steps)) for (copy, length, steps), own in zip(layout, frames, strict=True)
        ]
        return Encoded(pieces, unvoiced, Clip.from_bytes(tensors["clip"].numpy().tobytes()))

    def put(self, utterance: Utterance, encoded: Encoded) -> None:
        if self._written >= self._limit or not (entry := self._entry(utterance)):
            return
        layout = [[piece.copy, piece.seconds, [*map(len, piece.sequences)]] for piece in encoded.pieces]
        facts = json.dumps([layout, encoded.unvoiced])
        tensors = {
            "frames": torch.cat([sequence for piece in encoded.pieces for sequence in piece.sequences]),
            "facts": torch.frombuffer(bytearray(facts.encode()), dtype=torch.uint8),
            "clip": torch.frombuffer(bytearray(encoded.clip.to_bytes()), dtype=torch.uint8),
        }
        content = save(tensors)
        write_atomically(entry, content)
        self._written += len(content)

    def close(self) -> None:
        """Delete the entries that were used longest ago, until the rest fit."""
        if not self._enabled or self._limit == math.inf:
            return
        entries = []
        for path in self._folder.parent.glob(OWN_FILES):
            # Another run may be trimming too.
            with suppress(FileNotFoundError):
                entries.append((path.stat(), path))
        excess = sum(status.st_size for status, _ in entries) - self._limit
        for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= status.st_size

    def _entry(self, utterance: Utterance) -> Path | None:
        if not self._enabled or not (digest := self._file_digest(utterance.path)):
            return None
        key = f"{digest} {utterance.start} {utterance.end} {utterance.channel}"
        return self._folder / hashlib.sha256(key.encode()).hexdigest()[:32]


def _file_digest(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _fingerprint(pipeline: Pipeline, feed: str) -> str:
    """A digest of all that shapes an encoding. The head is no part of it, so sweeps over heads share entries."""
    shaping = [pipeline.settings[name] for name in ("frontend", "level", "voiced_parts")]
    digest = hashlib.sha256(json.dumps([shaping, feed, av.__version__, version("silero-vad")], sort_keys=True).encode())
    for module in (pipeline.frontend, pipeline.model.encoder):
        digest.update(repr(module).encode())
        digest.update(save({name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()}))
        # It may come from another package. A class that is defined in a notebook has no file.
        with suppress(OSError, TypeError):
            digest.update(Path(inspect.getfile(type(module))).read_bytes())
    package = Path(emotion.__file__).parent
    for source in sorted(path for pattern in ENCODING_CODE for path in package.glob(pattern)):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
