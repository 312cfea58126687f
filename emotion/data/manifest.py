"""The one form that every corpus takes."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Utterance:
    path: Path
    label: str | None = None
    speaker: str | None = None
    #: "train", "validation" or "test", where the source says.
    split: str | None = None
    #: Seconds into the file, where the utterance is a cut of a longer recording.
    start: float | None = None
    end: float | None = None
    #: The row of the table that lists it, as a spreadsheet numbers rows.
    row: int | None = None
    #: The channel that holds the utterance, counted from 0. None mixes all of them down.
    channel: int | None = None


@dataclass(frozen=True)
class Manifest:
    name: str
    utterances: tuple[Utterance, ...]
    #: The test speakers of each published fold, where the corpus has such folds.
    speaker_folds: tuple[tuple[str, ...], ...] = ()
    synthetic: bool = False
    #: Rows with no label in a table that has labels. The audit refuses or skips them, as it does bad files.
    unlabelled: tuple[Utterance, ...] = ()
    #: How to name labels and speakers in this source, for a message about data that lack them.
    advice: str = "Name them in a table's `label` and `speaker` columns, or by folders <speaker>/<label>/."
    #: Sentences on how the source was read. Every run prints them and keeps them in `metrics.json`.
    notes: tuple[str, ...] = ()

    @property
    def labels(self) -> list[str]:
        return sorted({utterance.label for utterance in self.utterances if utterance.label is not None})

    @property
    def speakers(self) -> list[str]:
        return sorted({utterance.speaker for utterance in self.utterances if utterance.speaker is not None})
