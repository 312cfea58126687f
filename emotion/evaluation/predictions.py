"""The test predictions of a run, for each kind of target, and the CSV file that keeps them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from emotion import spreadsheet
from emotion.concordance import concordance
from emotion.data.manifest import Manifest, Utterance
from emotion.errors import require

#: No rating and no column of the user's takes one of these names, or begins as a column of answers does.
OWN_COLUMNS = {"path", "speaker", "label", "predicted", "fold", "start", "end", "digest", "familiar", "voice", "group"}
OWN_COLUMNS |= {"corpus", "channel"}
ANSWER_PREFIXES = ("p_", "predicted_")

Columns = dict[str, Sequence[object]]


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each test prediction. Under repeated random splits an utterance has a row in several folds."""

    #: The kind of target.
    target: ClassVar[str]

    utterances: Sequence[Utterance]
    #: The names of the classes or of the ratings.
    labels: list[str]
    #: [rows, labels]: probabilities or ratings.
    answers: np.ndarray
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
        require(np.isfinite(self.answers).all(), "The model gave answers that are not finite.")

    def __len__(self) -> int:
        return len(self.utterances)

    @classmethod
    def of(cls, manifest: Manifest, rows: np.ndarray, labels: list[str], **columns: Any) -> Self:
        """The predictions for these rows of a manifest."""
        return cls([manifest.utterances[row] for row in rows], labels, **columns)

    @property
    def speakers(self) -> list[str | None]:
        return [utterance.speaker for utterance in self.utterances]

    @property
    def truth(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def score(self) -> float:
        raise NotImplementedError

    @property
    def weights(self) -> np.ndarray:
        """Each row's share in the score."""
        return np.full(len(self), 1 / len(self))

    def left_out(self, units: np.ndarray, count: int) -> np.ndarray:
        """The score without each of `count` units in turn, given each row's unit. With no row left, it is 0."""
        raise NotImplementedError

    def subset(self, rows: np.ndarray | Sequence[int]) -> Self:
        """Some rows, by their numbers or by a mask."""
        kept = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.asarray(rows, int)
        lists: dict[str, Any] = {
            name: [column[row] for row in kept.tolist()]
            for name in ("utterances", "digests", "familiar", "voices", "groups")
            if (column := getattr(self, name))
        }
        return replace(self, answers=self.answers[kept], folds=self.folds[kept], **lists)

    def write_csv(self, path: Path) -> None:
        columns = self._fields("path", "speaker") | self._answer_columns()
        if any(utterance.start is not None or utterance.end is not None for utterance in self.utterances):
            columns |= self._fields("start", "end")
        columns["digest"] = self.digests
        columns["familiar"] = [spreadsheet.FLAGS[flag] for flag in self.familiar or [None] * len(self)]
        if self.voices and list(self.voices) != self.speakers:
            columns["voice"] = self.voices
        if self.groups and len(set(self.groups)) < len(set(self.digests)):
            columns["group"] = self.groups
        for name, cells in self._fields("label", "corpus", "channel").items():
            if set(cells) != {None}:
                columns[name] = cells
        for name in dict.fromkeys(name for utterance in self.utterances for name in utterance.extras):
            columns[_free_name(name, "extra_", columns)] = [each.extras.get(name) for each in self.utterances]
        spreadsheet.write_csv(path, [*columns], zip(*columns.values(), strict=True))

    @staticmethod
    def read_csv(path: Path) -> "Predictions":
        """Read a `predictions.csv`. Its columns tell the kind of target."""
        rows = spreadsheet.read_csv(path)
        require(rows, f"{path.name} has no rows.")
        header = [*rows[0]]
        kind, prefix = (ClassPredictions, "p_") if "predicted" in header else (RatingPredictions, "predicted_")
        answers = [column for column in header if column.startswith(prefix)]
        require(answers, f"{path.name} has no column of answers.")
        ratings = [header[header.index(column) - 1] for column in answers if kind is RatingPredictions]
        extras = [column for column in header if column not in {*OWN_COLUMNS, *answers, *ratings}]
        return kind(
            utterances=[_utterance(row, ratings, extras) for row in rows],
            labels=[column.removeprefix(prefix) for column in answers],
            answers=np.array([[float(row[column]) for column in answers] for row in rows]),
            folds=np.array([int(row["fold"]) for row in rows]),
            digests=[row["digest"] for row in rows],
            familiar=[{"true": True, "false": False}.get(row.get("familiar", "")) for row in rows],
            voices=[row["voice"] or None for row in rows if "voice" in row],
            groups=[int(row["group"]) for row in rows if "group" in row],
        )

    def _fields(self, *names: str) -> Columns:
        return {name: [getattr(utterance, name) for utterance in self.utterances] for name in names}

    def _answer_columns(self) -> Columns:
        """The fold, the truth and the answers."""
        raise NotImplementedError


class ClassPredictions(Predictions):
    """Probabilities of classes, scored by the unweighted average recall."""

    target = "classes"

    @cached_property
    def truth(self) -> np.ndarray:
        """Each row's true class, as an index into `labels`."""
        classes: dict[str | None, int] = {label: index for index, label in enumerate(self.labels)}
        return np.array([classes[utterance.label] for utterance in self.utterances])

    @property
    def probabilities(self) -> np.ndarray:
        return self.answers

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
    def score(self) -> float:
        tested, hits = np.bincount(self.truth), np.bincount(self.truth, self.correct)
        return float((hits[tested > 0] / tested[tested > 0]).mean())

    @property
    def weights(self) -> np.ndarray:
        tested = np.bincount(self.truth)
        return 1 / (tested[self.truth] * np.count_nonzero(tested))

    def left_out(self, units: np.ndarray, count: int) -> np.ndarray:
        """The UAR without each unit in turn, over the classes that remain."""
        truth, correct, width = self.truth, self.correct, len(self.labels)
        tested, hits = np.bincount(truth), np.bincount(truth, correct)
        recalls = hits / tested.clip(1)
        cells, cell_of = np.unique(units * width + truth, return_inverse=True)
        unit, label = np.divmod(cells, width)
        others, their_hits = tested[label] - np.bincount(cell_of), hits[label] - np.bincount(cell_of, correct)
        totals = recalls.sum() + np.bincount(unit, their_hits / others.clip(1) - recalls[label], count)
        return totals / (np.count_nonzero(tested) - np.bincount(unit, others == 0, count)).clip(1)

    def _answer_columns(self) -> Columns:
        columns = self._fields("label") | {"predicted": [self.labels[index] for index in self.predicted]}
        columns["fold"] = self.folds.tolist()
        return columns | {f"p_{label}": cells for label, cells in zip(self.labels, self.answers.T, strict=True)}


class RatingPredictions(Predictions):
    """Ratings, scored by their mean concordance correlation. The utterances' ratings are in the order of `labels`."""

    target = "ratings"

    @classmethod
    def of(cls, manifest: Manifest, rows: np.ndarray, labels: list[str], **columns: Any) -> Self:
        places = [manifest.ratings.index(name) for name in labels]

        def picked(ratings: Sequence[float]) -> tuple[float, ...]:
            return tuple(ratings[place] for place in places)

        utterances = [
            replace(each, ratings=picked(each.ratings), each_rating=tuple(map(picked, each.each_rating)))
            for each in (manifest.utterances[row] for row in rows)
        ]
        return cls(utterances, labels, **columns)

    @cached_property
    def truth(self) -> np.ndarray:
        """[rows, labels]"""
        return np.array([utterance.ratings for utterance in self.utterances], float)

    @property
    def ccc(self) -> np.ndarray:
        # Measured from one of the ratings, equal values are exactly zero, with no rounding left to correlate.
        return concordance(self.truth - self.truth[0], self.answers - self.truth[0])

    @property
    def score(self) -> float:
        return float(self.ccc.mean())

    def left_out(self, units: np.ndarray, count: int) -> np.ndarray:
        """The mean CCC without each unit in turn, from sums: CCC = 2·cov / (2·cov + the mean squared error)."""
        x, y = self.truth - self.truth[0], self.answers - self.truth[0]
        terms = np.stack([np.ones_like(x), x, y, x * y, (x - y) ** 2], axis=1)
        own = np.zeros((count, *terms.shape[1:]))
        np.add.at(own, units, terms)
        rows, *sums = (own.sum(axis=0) - own).swapaxes(0, 1)
        mean_x, mean_y, product, error = sums / rows.clip(1)
        shared = 2 * (product - mean_x * mean_y)
        return (shared / np.where(shared + error > 0, shared + error, np.inf)).clip(-1, 1).mean(axis=1)

    def only(self, label: str) -> Self:
        """The predictions of one rating."""
        place = self.labels.index(label)
        utterances = [
            Utterance(each.path, speaker=each.speaker, ratings=(each.ratings[place],)) for each in self.utterances
        ]
        return replace(self, utterances=utterances, labels=[label], answers=self.answers[:, [place]])

    def _answer_columns(self) -> Columns:
        columns: Columns = {"fold": self.folds.tolist()}
        for name, true, answer in zip(self.labels, self.truth.T, self.answers.T.astype(float), strict=True):
            others = {*columns, *self.labels} - {name}
            columns |= {_free_name(name, "rating_", others): true, f"predicted_{name}": answer}
        return columns


PREDICTIONS: dict[str, type[Predictions]] = {kind.target: kind for kind in (ClassPredictions, RatingPredictions)}


def _free_name(name: str, prefix: str, taken: Collection[str]) -> str:
    while name in OWN_COLUMNS or name in taken or name.startswith(ANSWER_PREFIXES):
        name = prefix + name
    return name


def _utterance(row: dict[str, str], ratings: Sequence[str], extras: Sequence[str]) -> Utterance:
    start, end = (float(row[column]) if row.get(column) else None for column in ("start", "end"))
    return Utterance(
        Path(row["path"]),
        row.get("label") or None,
        row["speaker"] or None,
        start=start,
        end=end,
        channel=int(row["channel"]) if row.get("channel") else None,
        corpus=row.get("corpus") or None,
        ratings=tuple(float(row[column]) for column in ratings),
        extras={column: row[column] for column in extras if row[column]},
    )
