"""What a model said about each test utterance, and the file that keeps it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from emotion.data.manifest import Utterance
from emotion.errors import require
from emotion.evaluation import spreadsheet


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each test prediction. Under repeated random splits an utterance has a row in several folds."""

    utterances: Sequence[Utterance]
    labels: list[str]
    #: [rows, classes]
    probabilities: np.ndarray
    #: [rows]
    folds: np.ndarray
    #: Equal where the audio is equal.
    digests: Sequence[str]
    #: Whether each is like the audio that the model learned from, where that is known.
    familiar: Sequence[bool | None] = ()
    #: One name for each voice that has several. If empty, the speakers' names serve.
    voices: Sequence[str | None] = ()
    #: Equal among copies and chains of overlapping cuts. If empty, the digests serve.
    groups: Sequence[int] = ()

    def __post_init__(self) -> None:
        require(len(self), "There is no test prediction to score.")
        require(np.isfinite(self.probabilities).all(), "The model gave probabilities that are not finite.")

    def __len__(self) -> int:
        return len(self.utterances)

    @cached_property
    def truth(self) -> np.ndarray:
        """Each row's true class, as an index into `labels`."""
        classes: dict[str | None, int] = {label: index for index, label in enumerate(self.labels)}
        return np.array([classes[utterance.label] for utterance in self.utterances])

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.truth

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(axis=1).astype(np.float64)

    @property
    def speakers(self) -> list[str | None]:
        return [utterance.speaker for utterance in self.utterances]

    def write_csv(self, path: Path) -> None:
        has_cuts = any(utterance.start is not None or utterance.end is not None for utterance in self.utterances)
        header = ["path", "speaker", "label", "predicted", "fold", *(f"p_{label}" for label in self.labels)]
        header += [*(["start", "end"] if has_cuts else []), "digest", "familiar"]
        added: dict[str, Sequence[object]] = {}
        if self.voices and list(self.voices) != self.speakers:
            added["voice"] = self.voices
        if self.groups and len(set(self.groups)) < len(set(self.digests)):
            added["group"] = self.groups
        rows = ([*row, *others] for row, *others in zip(self._rows(has_cuts), *added.values(), strict=True))
        spreadsheet.write_csv(path, [*header, *added], rows)

    def _rows(self, has_cuts: bool) -> Iterator[list[object]]:
        for index, utterance in enumerate(self.utterances):
            yield [
                utterance.path,
                utterance.speaker,
                utterance.label,
                self.labels[self.predicted[index]],
                self.folds[index],
                *self.probabilities[index],
                *([utterance.start, utterance.end] if has_cuts else []),
                self.digests[index],
                spreadsheet.FLAGS[self.familiar[index] if self.familiar else None],
            ]

    @classmethod
    def read_csv(cls, path: Path) -> Self:
        rows = spreadsheet.read_csv(path)
        require(rows, f"{path.name} has no rows.")
        labels = [column.removeprefix("p_") for column in rows[0] if column.startswith("p_")]
        return cls(
            utterances=[_utterance(row) for row in rows],
            labels=labels,
            probabilities=np.array([[float(row[f"p_{label}"]) for label in labels] for row in rows]),
            folds=np.array([int(row["fold"]) for row in rows]),
            digests=[row["digest"] for row in rows],
            familiar=[{"true": True, "false": False}.get(row.get("familiar", "")) for row in rows],
            voices=[row["voice"] or None for row in rows if "voice" in row],
            groups=[int(row["group"]) for row in rows if "group" in row],
        )


def _utterance(row: dict[str, str]) -> Utterance:
    start, end = (float(row[column]) if row.get(column) else None for column in ("start", "end"))
    return Utterance(Path(row["path"]), row["label"], row["speaker"] or None, start=start, end=end)
