"""Ranking runs: a row for each setting with its seeds, among the rows that it can fairly be compared with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple, Self

from emotion.evaluation.intervals import interval, paired_interval
from emotion.evaluation.parts import Part, parts
from emotion.evaluation.predictions import Predictions
from emotion.evaluation.run_settings import INCIDENTAL, Settings, distinguishing_settings, effective_settings, overrides
from emotion.evaluation.runs import Run
from emotion.evaluation.wording import Measure


class Estimate(NamedTuple):
    """A score, or a difference of two, with its 95% interval."""

    value: float
    low: float
    high: float
    #: The score of each seed.
    scores: tuple[float, ...] = ()

    @classmethod
    def over_seeds(cls, seeds: Sequence[Predictions]) -> Self:
        scores, (low, high) = tuple(each.score for each in seeds), interval(seeds)
        return cls(fmean(scores), low, high, scores)

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation over the seeds."""
        return stdev(self.scores) if len(self.scores) > 1 else None


#: The score of each rating and each corpus.
Parts = dict[Part, Estimate]


def part_estimates(seeds: Sequence[Predictions]) -> Parts:
    return {part: Estimate.over_seeds(own) for part, own in parts(seeds).items()}


@dataclass(frozen=True, eq=False)
class Row:
    """The runs of one setting, which differ only in their seeds."""

    #: All that can change its result, apart from the seed.
    settings: Settings
    #: One for each seed.
    runs: list[Run] = field(default_factory=list)
    #: Runs that repeat a seed, each with the run that counts in its place.
    repeats: dict[Run, Run] = field(default_factory=dict)
    #: The settings that tell it from other rows.
    distinguishing: Settings = field(default_factory=dict)

    @property
    def adapted(self) -> bool:
        return self.runs[0].adapted

    @property
    def predictions(self) -> list[Predictions]:
        return [run.predictions for run in self.runs]

    @cached_property
    def audio(self) -> set[tuple]:
        return set().union(*(run.audio for run in self.runs))

    @cached_property
    def estimate(self) -> Estimate:
        """The score over the seeds. A lone run keeps the interval of its own report."""
        first, *others = self.runs
        low, high = first.interval
        return Estimate.over_seeds(self.predictions) if others else Estimate(first.score, low, high, (first.score,))

    @cached_property
    def parts(self) -> Parts:
        return part_estimates(self.predictions)

    @property
    def validation(self) -> float | None:
        scores = [run.validation for run in self.runs if run.validation is not None]
        return fmean(scores) if scores else None

    @property
    def unusual_seeds(self) -> Settings:
        """Its seeds as a setting, unless they are 0, 1, 2 and so on."""
        seeds = sorted((run.seed or "0" for run in self.runs), key=lambda seed: seed.zfill(10))
        return {} if seeds == [*map(str, range(len(seeds)))] else {"seed": ",".join(seeds)}

    @property
    def folders(self) -> str:
        return f"{self.runs[0].short_name}/" + (f" and {len(self.runs) - 1} more" if self.runs[1:] else "")

    @property
    def chosen_configs(self) -> Settings:
        """Swept choices such as `experiment=mine`, which only the folder's name records."""
        run = self.runs[0]
        recorded = {*run.unused, *(name for name, value in run.settings.items() if value != "null")}
        return {
            name: value for name, value in run.swept.items() if not (name in recorded or INCIDENTAL.fullmatch(name))
        }


@dataclass(frozen=True, eq=False)
class Ranking:
    """Comparable rows."""

    #: In the order of their folders, which owes nothing to their scores.
    rows: list[Row]
    #: The row that the others are paired with, if not the best.
    chosen_reference: Row | None = None

    @cached_property
    def ranked(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: -row.estimate.value)

    @property
    def reference(self) -> Row:
        return self.chosen_reference or self.ranked[0]

    @property
    def runs(self) -> list[Run]:
        return [run for row in self.rows for run in row.runs]

    @property
    def measure(self) -> Measure:
        return self.rows[0].runs[0].measure

    @property
    def tested_on(self) -> str:
        return self.rows[0].runs[0].tested_on

    @property
    def caveats(self) -> list[str]:
        return [*dict.fromkeys(caveat for run in self.runs for caveat in run.caveats)]

    @cached_property
    def common(self) -> Settings:
        """The distinguishing settings that all these rows share."""
        return _shared([row.distinguishing for row in self.rows])

    @cached_property
    def differences(self) -> dict[Row, Estimate]:
        """Each other row's score less the reference's, where both were tested on the same audio."""
        reference, found = self.reference, {}
        for row in self.rows:
            if row is not reference and row.audio == reference.audio:
                low, high = paired_interval(row.predictions, reference.predictions)
                found[row] = Estimate(row.estimate.value - reference.estimate.value, low, high)
        return found

    def rank(self, row: Row) -> int:
        return self.ranked.index(row) + 1

    def own(self, row: Row) -> Settings:
        """The settings that tell a row from the rest of this ranking."""
        return {name: value for name, value in row.distinguishing.items() if name not in self.common}

    def caption(self, row: Row) -> str:
        return " ".join([*overrides(self.own(row)), f"({row.folders})", *["[adapted]"] * row.adapted])


def rank(runs: Sequence[Run]) -> list[Ranking]:
    """Group comparable runs into rankings. Those with a caveat come last, however well their runs score."""
    sets: list[list[Run]] = []
    for run in runs:
        if peers := next((peers for peers in sets if _comparable(run, peers[0])), None):
            peers.append(run)
        else:
            sets.append([run])
    grouped = [_rows(_with_shared_digests(peers)) for peers in sets]
    everything = [row for rows in grouped for row in rows]
    among_all = dict(zip(everything, distinguishing_settings([row.settings for row in everything]), strict=True))
    for rows in grouped:
        common = _shared([among_all[row] for row in rows])
        within = distinguishing_settings([row.settings | row.unusual_seeds for row in rows])
        for row, own in zip(rows, within, strict=True):
            row.distinguishing.update(row.chosen_configs | common | own)

    def place(ranking: Ranking) -> tuple[int, str, float]:
        flags = sum(flag is not False for flag in ranking.runs[0].flags)
        return flags, ranking.runs[0].predictions.target, -ranking.ranked[0].estimate.value

    return sorted(map(Ranking, grouped), key=place)


def _shared(settings: Sequence[Settings]) -> Settings:
    return {name: value for name, value in settings[0].items() if all(each.get(name) == value for each in settings)}


def _rows(runs: Sequence[Run]) -> list[Row]:
    """Group runs into rows, with the first run of each seed. Other data or another saved model start a new row."""
    rows: list[Row] = []
    alike: dict[tuple, list[Row]] = defaultdict(list)
    everything = effective_settings([run.settings for run in runs], [run.unused for run in runs])
    for run, settings in zip(runs, everything, strict=True):
        settings.pop("seed", None)
        candidates = alike[frozenset(settings.items()), run.adapted]
        for row in candidates:
            twin = next((other for other in row.runs if other.seed == run.seed), None)
            if twin is None:
                row.runs.append(run)
                break
            if twin.data_digest == run.data_digest and twin.audio == run.audio:
                row.repeats[run] = twin
                break
        else:
            rows.append(Row(settings, [run]))
            candidates.append(rows[-1])
    return rows


def _comparable(first: Run, second: Run) -> bool:
    """Whether both have one kind of score and the same caveats, on the same audio or overlapping draws of it."""
    same_names = first.predictions.labels == second.predictions.labels
    same_score = first.measure == second.measure and (same_names or not first.predictions.utterances[0].ratings)
    if not (same_score and first.flags == second.flags):
        return False
    if first.audio == second.audio:
        return True
    cuts = set(first.cuts) & set(second.cuts) if _may_decode_differently(first, second) else set()
    first_data, second_data = (
        {name: value for name, value in run.settings.items() if name.startswith("data.") and value != "null"}
        for run in (first, second)
    )
    shared = first.audio & second.audio
    relabelled = bool({digest for digest, _ in first.audio - shared} & {digest for digest, _ in second.audio - shared})
    same_classes = same_names and first.tested_classes == second.tested_classes
    overlapping = first_data == second_data and same_classes and bool(shared or cuts) and not relabelled
    return overlapping or cuts == {*first.cuts, *second.cuts}


def _may_decode_differently(first: Run, second: Run) -> bool:
    """Whether one file may have different digests in the two runs, in which case paths identify the audio."""
    return first.decoding is None or first.decoding != second.decoding


def _with_shared_digests(runs: Sequence[Run]) -> list[Run]:
    """The runs with one digest for each cut, at whatever sample rates they decoded it."""
    known: dict[tuple, tuple[Run, str]] = {}
    shared = []
    for run in runs:
        digests = []
        for cut, own in zip(run.cuts, run.predictions.digests, strict=True):
            first, digest = known.setdefault(cut, (run, own))
            digests.append(digest if _may_decode_differently(first, run) else own)
        same = digests == run.predictions.digests
        shared.append(run if same else replace(run, predictions=replace(run.predictions, digests=digests)))
    return shared
