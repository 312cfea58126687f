"""A run's encoded utterances, kept in a file so that memory does not grow with the corpus."""

import tempfile
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emotion.errors import InputError
from emotion.models.base import Examples
from emotion.training.cache import Encoded


class Store:
    """It is the run's own, unlike the cache, from which another run may evict at any time."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        except OSError as error:
            raise InputError(f"Cannot write to {folder} ({error.strerror}). Choose another cache_dir.") from error
        self._lock = threading.Lock()
        self.width = 0
        #: For each utterance, its sequences' (offset, steps), and how many of them are not augmented copies.
        self._places: dict[int, tuple[list[tuple[int, int]], int]] = {}

    def add(self, utterance: int, encoded: Encoded) -> None:
        places = []
        with self._lock:
            for sequence in encoded.sequences:
                places.append((self._file.seek(0, 2), len(sequence)))
                self._file.write(sequence.contiguous().numpy().data)
        self.width = encoded.sequences[0].shape[1]
        self._places[utterance] = places, encoded.originals

    def get(self, utterance: int) -> tuple[list[Tensor], int]:
        """An utterance's sequences, and how many of them are not augmented copies."""
        places, originals = self._places[utterance]
        return [self.read(*place) for place in places], originals

    def read(self, offset: int, steps: int) -> Tensor:
        sequence = np.empty((steps, self.width), np.float32)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(sequence.data)
        return torch.from_numpy(sequence)

    def examples(self, utterances: Iterable[int], targets: np.ndarray, copies: bool) -> Examples:
        """The sequences of some utterances, whose targets are given in the same order."""
        places, owners = [], []
        for owner, utterance in enumerate(utterances):
            own, originals = self._places[utterance]
            chosen = own if copies else own[:originals]
            places += chosen
            owners += [owner] * len(chosen)
        return Examples(
            sequences=_StoredSequences(self, places),
            lengths=torch.tensor([steps for _, steps in places], dtype=torch.long),
            targets=torch.from_numpy(targets[owners]),
            owners=torch.tensor(owners, dtype=torch.long),
        )

    def summary(self, utterance: int) -> Tensor:
        """One vector for an utterance: the mean of its frames."""
        places, originals = self._places[utterance]
        return torch.cat([self.read(*place) for place in places[:originals]]).mean(0)

    def close(self) -> None:
        self._file.close()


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
