"""Encoded sequences that stay in the cache until a batch needs them, so memory does not grow with the corpus."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from emotion.errors import InputError
from emotion.models.base import Examples
from emotion.training.cache import Entry

#: Of an augmented copy against its original. More helps on degraded audio, and less on clean.
COPY_WEIGHT = 0.35
#: One row for each sequence. A recording is an utterance or one of its copies, and may have several pieces.
#: `seconds` is the length of the piece. `start` and `steps` count frames in the utterance's file.
COUNTS = ("utterance", "copy", "recording", "piece", "start", "steps")
ROW = np.dtype([*((name, int) for name in COUNTS), ("seconds", np.float32)], align=True)


@dataclass(frozen=True)
class StoredSequences(Sequence[Tensor]):
    #: The file of each utterance.
    paths: Sequence[Path]
    width: int
    rows: np.ndarray
    #: What is taken from the frames of each utterance, to centre its speaker.
    offsets: Sequence[np.ndarray] = ()

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        return cls([entry.path for entry in entries], entries[0].width, np.array([*_rows(entries)], ROW))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice | np.ndarray):
            return replace(self, rows=self.rows[index])
        return self.read(self.rows[[index]])[0]

    def read(self, rows: np.ndarray) -> Tensor:
        """[rows, steps, width], with zeros after each one's end."""
        padded = np.zeros((len(rows), max(1, rows["steps"].max()), self.width), np.float32)
        places = zip(*(rows[name].tolist() for name in ("utterance", "start", "steps")), padded, strict=True)
        for utterance, own in groupby(places, key=lambda place: place[0]):
            wanted = [(start, item[:steps]) for _, start, steps, item in own]
            if not self._read_file(self.paths[utterance], wanted):
                raise InputError(f"{self.paths[utterance]} was removed or changed during the run. Run it again.")
            for _, frames in wanted if self.offsets else ():
                frames -= self.offsets[utterance]
        return torch.from_numpy(padded)

    def _read_file(self, path: Path, wanted: Sequence[tuple[int, np.ndarray]]) -> bool:
        missing = sum(frames.nbytes for _, frames in wanted)
        with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
            for start, frames in wanted:
                file.seek(start * frames.strides[0])
                missing -= file.readinto(frames.data) if len(frames) else 0
        return not missing


@dataclass(frozen=True)
class StoredExamples(Examples):
    sequences: StoredSequences

    @classmethod
    def of(cls, sequences: StoredSequences, targets: Tensor, **optional: Tensor | None) -> Self:
        """The examples of these sequences. Each tensor has one entry for each sequence."""
        rows = sequences.rows
        owners = torch.from_numpy(np.unique(rows["utterance"], return_inverse=True)[1])
        weights = torch.where(torch.from_numpy(rows["copy"] > 0), COPY_WEIGHT, 1.0) if rows["copy"].any() else None
        return cls(sequences, torch.tensor(rows["steps"]), targets, owners, weights=weights, **optional)

    @property
    def rows(self) -> np.ndarray:
        return self.sequences.rows

    def select(self, mask: np.ndarray) -> Self:
        optional = {"shares": self.shares, "corpora": self.corpora}
        chosen = {name: each[mask] for name, each in optional.items() if each is not None}
        return self.of(self.sequences[mask], self.targets[mask], **chosen)

    def utterance_targets(self) -> Tensor:
        return self.targets[np.unique(self.rows["utterance"], return_index=True)[1]]

    def sample(self, most: int) -> Self:
        """A random choice of sequences. An even stride could fall in step with the classes or the kinds of copy."""
        return self.select(np.random.default_rng(0).permutation(len(self.rows)) < most)

    def originals(self) -> Self:
        return self.select(self.rows["copy"] == 0)

    def piece_seconds(self) -> np.ndarray:
        return self.rows["seconds"][np.unique(self.rows["piece"], return_index=True)[1]]


def _rows(entries: Sequence[Entry]) -> Iterator[tuple[Any, ...]]:
    pieces, first_recording = count(), 0
    for utterance, entry in enumerate(entries):
        start = 0
        for (copy, seconds, parts), piece in zip(entry.pieces, pieces, strict=False):
            for steps in parts:
                yield utterance, copy, first_recording + copy, piece, start, steps, seconds
                start += steps
        first_recording += 1 + max(piece.copy for piece in entry.pieces)
