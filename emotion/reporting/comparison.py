"""Ranking runs, each among those that it can fairly be compared with."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len

from emotion.evaluation.intervals import paired_interval
from emotion.evaluation.runs import FIGURES, Run
from emotion.evaluation.spreadsheet import write_csv
from emotion.evaluation.wording import visible
from emotion.reporting.charts import Axis
from emotion.reporting.pages import write_page

#: A sweep names a job's folder by its number and its overrides, as in `3_frontend=mfcc,model=lstm`.
SWEEP_JOB = re.compile(r"((?:.*/)?\d+_)([^/]+=[^/]*)")
#: Settings that have no effect on other models.
ONLY_FOR_THE_LSTM = {"trainer.max_epochs", "trainer.precision"}


class Difference(NamedTuple):
    """A run's UAR less the best run's, with its paired 95% interval."""

    uar: float
    low: float
    high: float


@dataclass(frozen=True)
class Entry:
    rank: int
    run: Run
    #: Those of its settings that tell it from other runs.
    settings: dict[str, str]
    #: `None` for the best run, and where the test audio is not the best run's.
    difference: Difference | None


@dataclass(frozen=True)
class Ranking:
    """Comparable runs, the best first."""

    entries: list[Entry]

    @property
    def tested_on(self) -> str:
        return self.entries[0].run.tested_on

    @cached_property
    def common(self) -> list[str]:
        """The overrides that all these runs have, and some run of another ranking lacks."""
        first, *others = (_overrides(entry.settings) for entry in self.entries)
        return [override for override in first if all(override in other for other in others)]

    def caption(self, entry: Entry) -> str:
        """The overrides that tell a run from the rest of this ranking, and its folder."""
        folder, settings = entry.run.name, entry.settings
        if job := SWEEP_JOB.fullmatch(folder):
            folder, settings = f"{job[1]}*", dict(re.findall(r"([^,=]+)=([^,]*)", job[2])) | settings
        own = [override for override in _overrides(settings) if override not in self.common]
        return " ".join([*own, f"({folder}/)"])


def _overrides(settings: dict[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in settings.items()]


def rank(runs: Sequence[Run]) -> list[Ranking]:
    """Rankings with a caveat come last, however well their runs score."""
    settings = dict(zip(runs, telling_settings([run.settings for run in runs]), strict=True))
    sets: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: (sum(flag is not False for flag in run.flags), -run.figures["uar"])):
        if peers := next((peers for peers in sets if _comparable(run, peers[0])), None):
            peers.append(run)
        else:
            sets.append([run])
    return [
        Ranking([Entry(place, run, settings[run], _difference(run, peers[0])) for place, run in enumerate(peers, 1)])
        for peers in sets
    ]


def _comparable(first: Run, second: Run) -> bool:
    """Under the same caveats, and tested on the same audio or on overlapping draws from the same data."""
    return first.flags == second.flags and (_same_audio(first, second) or _overlapping_draws(first, second))


def _overlapping_draws(first: Run, second: Run) -> bool:
    first_data, second_data = (
        {name: value for name, value in run.settings.items() if name.startswith("data.")} for run in (first, second)
    )
    same_source = first_data == second_data and first.predictions.labels == second.predictions.labels
    return same_source and bool(first.audio & second.audio or _cuts_in_common(first, second))


def _same_audio(first: Run, second: Run) -> bool:
    return first.audio == second.audio or _cuts_in_common(first, second) == {*first.cuts, *second.cuts}


def _cuts_in_common(first: Run, second: Run) -> set[tuple]:
    """Paths stand in for digests, which change with the sample rate. At one rate, another digest is another file."""
    decoded_alike = first.decoding is not None and first.decoding == second.decoding
    return set() if decoded_alike else set(first.cuts) & set(second.cuts)


def _difference(run: Run, best: Run) -> Difference | None:
    if run is best or not _same_audio(run, best):
        return None
    predictions = run.predictions
    if run.audio != best.audio:
        digest_of = dict(zip(best.cuts, best.predictions.digests, strict=True))
        predictions = replace(predictions, digests=[digest_of[cut] for cut in run.cuts])
    gap = run.figures["uar"] - best.figures["uar"]
    return Difference(gap, *paired_interval(predictions, best.predictions))


def telling_settings(runs: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """Each run's settings that differ between runs, with `model.kind` written as `model`.

    A kind stands for the rest of its group, so `model.units` shows only if runs of one kind of model differ in it.
    The model's kind also stands for `augment.speeds`, whose default it sets.
    A run of `evaluate` has a `model_path` in place of the settings of training, and does not differ by lacking those.
    """

    def kind(name: str, settings: dict[str, str]) -> str | None:
        group = "model" if name in {"augment.speeds", *ONLY_FOR_THE_LSTM} else name.partition(".")[0]
        return None if name.endswith(".kind") else settings.get(f"{group}.kind")

    values = defaultdict(set)
    for name in {name for settings in runs for name in settings if not name.startswith("cache")}:
        verbs = {"model_path" in settings for settings in runs if name in settings}
        for settings in runs:
            if name == "model_path" or ("model_path" in settings) in verbs:
                values[name, kind(name, settings)].add(settings.get(name))
    return [
        {
            name.removesuffix(".kind"): value
            for name, value in settings.items()
            if len(values[name, kind(name, settings)]) > 1
            and (name not in ONLY_FOR_THE_LSTM or kind(name, settings) == "lstm")
        }
        for settings in runs
    ]


def write_table(path: Path, rankings: Sequence[Ranking]) -> None:
    names = sorted({name for ranking in rankings for entry in ranking.entries for name in entry.settings})
    differences = ["difference", "difference_low", "difference_high"]

    def rows() -> Iterator[list[object]]:
        for number, ranking in enumerate(rankings, 1):
            for entry in ranking.entries:
                run, difference = entry.run, entry.difference or [None] * len(differences)
                place = [number, entry.rank, run.name, run.tested_on]
                yield [*place, *map(entry.settings.get, names), *run.figures.values(), run.validation_uar, *difference]

    write_csv(path, ["ranking", "rank", "run", "tested_on", *names, *FIGURES, "validation_uar", *differences], rows())


def write_chart(path: Path, rankings: Sequence[Ranking]) -> None:
    """Each run's UAR and interval, as SVG."""
    rows = [(ranking, entry) for ranking in rankings for entry in ranking.entries]
    ends = [100 * entry.run.figures[figure] for _, entry in rows for figure in ("uar_low", "uar", "uar_high")]
    write_page(
        path,
        "comparison.svg",
        rankings=rankings,
        axis=Axis.around(min(ends), max(ends), finest_step=1),
        caption_width=max(cell_len(visible(ranking.caption(entry))) for ranking, entry in rows),
        heading_width=max(cell_len(visible(" ".join([ranking.tested_on, *ranking.common]))) for ranking in rankings),
    )
