"""The score of a search over settings, in which no choice sees the test speakers that it is scored on.

Each fold chooses a row by its own validation score, and the chosen rows' test predictions are pooled. A validation
score pooled over the folds would not do: one fold's validation speakers are another fold's test speakers.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from emotion.evaluation.predictions import Predictions
from emotion.evaluation.ranking import Estimate, Parts, Ranking, Row, part_estimates
from emotion.evaluation.runs import Run

NO_VALIDATION = "no validation score for each fold"
OTHER_FOLDS = "no other row with the same folds, seed and adaptation"


class Split(NamedTuple):
    """What runs must share for one to stand in for another in a fold."""

    #: With the protocol's settings, it decides the validation speakers.
    seed: str | None
    protocol: frozenset[tuple[str, str]]
    adapted: bool
    labels: tuple[str, ...]
    #: Each fold's number, with the digests and the truth of what it tests.
    tests: tuple[tuple[int, Hashable], ...]


class Choice(NamedTuple):
    """What one test set chose. Seeds that test the same utterances choose together."""

    #: The fold's number in the run of each seed.
    folds: list[tuple[str | None, int]]
    row: Row
    #: None if it has no validation data, and so took the first row.
    validation: float | None


@dataclass(frozen=True)
class Search:
    rows: list[Row]
    seeds: list[str | None]
    choices: list[Choice]
    #: For each seed, those of the rows that its folds chose.
    predictions: list[Predictions]
    #: The row with the best mean validation score. A final model learns from all speakers, so all may choose it.
    final: Row

    @cached_property
    def estimate(self) -> Estimate:
        return Estimate.over_seeds(self.predictions)

    @cached_property
    def parts(self) -> Parts:
        return part_estimates(self.predictions)

    @property
    def adapted(self) -> bool:
        return self.final.adapted

    @property
    def times_chosen(self) -> Counter[Row]:
        return Counter(choice.row for choice in self.choices)


def searches(ranking: Ranking) -> tuple[list[Search], dict[Row, str]]:
    """A search for each set of rows that share their folds, the largest first, and why each other row is in none."""
    splits = {
        row: {_split(run): run for run in row.runs if any(score is not None for score in run.validation_by_fold)}
        for row in ranking.rows
    }
    left_out = {row: OTHER_FOLDS if splits[row] else NO_VALIDATION for row in ranking.rows}
    found = []
    while counts := Counter(split for row in left_out for split in splits[row]):
        commonest, count = counts.most_common(1)[0]
        if count < 2:
            break
        rows = [row for row in left_out if commonest in splits[row]]
        shared = [split for split in splits[rows[0]] if all(split in splits[row] for row in rows)]
        found.append(_search(rows, {split: [splits[row][split] for row in rows] for split in shared}))
        left_out = {row: cause for row, cause in left_out.items() if row not in rows}
    return found, left_out


def _search(rows: list[Row], runs: dict[Split, list[Run]]) -> Search:
    """`runs` has each row's run for each seed."""
    places = defaultdict(list)
    for split in runs:
        for fold, test in split.tests:
            places[test].append((split, fold))
    choices, validations = [], []
    chosen: dict[Split, dict[int, Run]] = defaultdict(dict)
    for folds in places.values():
        scores = [
            _mean([runs[split][row].validation_by_fold[fold] for split, fold in folds]) for row in range(len(rows))
        ]
        best = _first_best(scores)
        validations.append(scores)
        choices.append(Choice([(split.seed, fold) for split, fold in folds], rows[best], scores[best]))
        for split, fold in folds:
            chosen[split][fold] = runs[split][best]
    final = _first_best([_mean(scores) for scores in zip(*validations, strict=True)])
    pooled = [_pooled(runs[split][0], chosen[split]) for split in runs]
    return Search(rows, [split.seed for split in runs], choices, pooled, rows[final])


def _mean(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return fmean(known) if known else None


def _first_best(scores: Sequence[float | None]) -> int:
    """The index of the first best score. Neither a test score nor rounding error breaks a tie."""
    return int(np.argmax([-math.inf if score is None else round(score, 12) for score in scores]))


def _pooled(frame: Run, chosen: dict[int, Run]) -> Predictions:
    """The predictions of `frame`, with each fold's answers taken from its chosen run."""
    members = {run: _members(run) for run in {frame, *chosen.values()}}
    answers = frame.predictions.answers.copy()
    for fold, run in chosen.items():
        answers[members[frame][fold]] = run.predictions.answers[members[run][fold]]
    return replace(frame.predictions, answers=answers)


def _split(run: Run) -> Split:
    digests = run.predictions.digests
    tests = [(fold, tuple((digests[row], run.truth[row]) for row in rows)) for fold, rows in _members(run).items()]
    protocol = frozenset(item for item in run.settings.items() if item[0].startswith("protocol."))
    return Split(run.seed, protocol, run.adapted, tuple(run.predictions.labels), tuple(tests))


def _members(run: Run) -> dict[int, list[int]]:
    """Each fold's predictions, in an order that does not depend on that of the data."""
    members = defaultdict(list)
    keys = zip(run.predictions.folds.tolist(), run.predictions.digests, run.truth, strict=True)
    for (fold, *_), row in sorted((key, row) for row, key in enumerate(keys)):
        members[fold].append(row)
    return members
