"""`Manifest` and `Utterance`: the form in which every corpus is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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
    #: Where a run has several corpora.
    corpus: str | None = None
    #: The raters' mean of each of the manifest's `ratings`, or NaN if nobody gave it.
    ratings: tuple[float, ...] = ()
    #: Where several raters judged it: each one's label, of which `label` is the commonest, and each one's ratings,
    #: as [raters, ratings] with NaN for a gap.
    votes: tuple[str, ...] = ()
    each_rating: tuple[tuple[float, ...], ...] = ()
    #: The source's other columns, such as `sex`, as text.
    extras: Mapping[str, str] = field(default_factory=dict, compare=False)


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
    #: The names of the utterances' ratings, such as arousal and valence.
    ratings: tuple[str, ...] = ()
    #: Read for a run that predicts ratings: no utterance has a label, and `unlabelled` holds those that lack a rating.
    for_ratings: bool = False
    #: Some of the speakers are only recordings, so one person may have several of the names.
    recordings_as_speakers: bool = False

    @property
    def corpora(self) -> list[str]:
        return sorted({utterance.corpus for utterance in self.utterances if utterance.corpus is not None})

    @property
    def labels(self) -> list[str]:
        return sorted({utterance.label for utterance in self.utterances if utterance.label is not None})

    @property
    def speakers(self) -> list[str]:
        return sorted({utterance.speaker for utterance in self.utterances if utterance.speaker is not None})
