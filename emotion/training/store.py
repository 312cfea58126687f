"""A run's encoded utterances, kept in a file so that memory does not grow with the corpus."""

import tempfile
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotion.errors import InputError
from emotion.models.base import Examples
from emotion.training.cache import Encoded, Piece

#: Of an augmented copy against its original. More helps on degraded audio, and less on clean.
COPY_WEIGHT = 0.35


@dataclass(frozen=True)
class StoredExamples(Examples):
    """Examples, and the pieces that they are the parts of."""

    #: The piece of each sequence.
    pieces: Tensor
    #: For each piece: its length, the number of its copy, and its utterance.
    seconds: Tensor
    copies: np.ndarray
    piece_owners: np.ndarray


class Store:
    """This run's encodings, in a temporary file that no other run can evict."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        except OSError as error:
            raise InputError(f"Cannot write to {folder} ({error.strerror}). Choose another cache_dir.") from error
        self._lock = threading.Lock()
        self.width = 0
        self._pieces: dict[int, list[_Placed]] = {}

    def add(self, utterance: int, encoded: Encoded) -> None:
        self._pieces[utterance] = [
            _Placed(piece.copy, piece.seconds, [*map(self._write, piece.sequences)]) for piece in encoded.pieces
        ]

    def get(self, utterance: int) -> list[Piece]:
        pieces = self._pieces[utterance]
        return [Piece(copy, seconds, [self.read(*place) for place in places]) for copy, seconds, places in pieces]

    def read(self, offset: int, steps: int) -> Tensor:
        sequence = np.empty((steps, self.width), np.float32)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(sequence.data)
        return torch.from_numpy(sequence)

    def examples(self, utterances: Iterable[int], targets: np.ndarray, copies: bool) -> "StoredExamples":
        """The sequences of some utterances, whose targets are given in the same order."""
        rows = [
            (owner, *piece)
            for owner, utterance in enumerate(utterances)
            for piece in self._pieces[utterance]
            if copies or not piece.copy
        ]
        piece_owners, numbers, seconds, parts = zip(*rows, strict=True)
        places = [place for own in parts for place in own]
        pieces = np.repeat(np.arange(len(parts)), [*map(len, parts)])
        owners = np.array(piece_owners)[pieces]
        return StoredExamples(
            sequences=_StoredSequences(self, places),
            lengths=torch.tensor([steps for _, steps in places], dtype=torch.long),
            targets=torch.from_numpy(targets[owners]),
            owners=torch.from_numpy(owners),
            weights=torch.where(torch.tensor(numbers)[pieces] > 0, COPY_WEIGHT, 1.0) if any(numbers) else None,
            pieces=torch.from_numpy(pieces),
            seconds=torch.tensor(seconds),
            copies=np.array(numbers),
            piece_owners=np.array(piece_owners),
        )

    def summary(self, utterance: int) -> Tensor:
        """One vector for an utterance: the mean of its frames."""
        places = [place for piece in self._pieces[utterance] if not piece.copy for place in piece.places]
        return torch.cat([self.read(*place) for place in places]).mean(0)

    def close(self) -> None:
        self._file.close()

    def _write(self, sequence: Tensor) -> tuple[int, int]:
        self.width = sequence.shape[1]
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(sequence.contiguous().numpy().data)
        return offset, len(sequence)


class _Placed(NamedTuple):
    """A `Piece`, with the offset and the steps of each of its sequences."""

    copy: int
    seconds: float
    places: list[tuple[int, int]]


class _StoredSequences(Sequence[Tensor]):
    def __init__(self, store: Store, places: list[tuple[int, int]]) -> None:
        self._store = store
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _StoredSequences(self._store, self._places[index])
        return self._store.read(*self._places[index])
