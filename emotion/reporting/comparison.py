"""A comparison's files for programs, and its chart."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from rich.cells import cell_len

from emotion.evaluation import wording
from emotion.evaluation.ranking import Estimate, Row
from emotion.evaluation.run_settings import overrides
from emotion.evaluation.runs import OTHER_FIGURES
from emotion.evaluation.search import Search
from emotion.files import write_atomically
from emotion.reporting.charts import Axis
from emotion.reporting.comparison_text import Comparison
from emotion.reporting.pages import write_page
from emotion.spreadsheet import write_csv

DIFFERENCES = ["difference", "difference_low", "difference_high"]


def write_table(path: Path, comparisons: Sequence[Comparison]) -> None:
    """A line for each row. Its figures are means over its seeds."""
    rankings = [each.ranking for each in comparisons]
    names = sorted({name for ranking in rankings for row in ranking.rows for name in row.distinguishing})
    measures = dict.fromkeys(ranking.measure for ranking in rankings)
    figures = [f"{measure.key}{end}" for measure in measures for end in ("", "_low", "_high")]
    figures += [*OTHER_FIGURES, *(measure.validation_key for measure in measures), *DIFFERENCES, "reference", "seeds"]
    figures += [*(f"{measure.key}_deviation" for measure in measures), "times_chosen", "runs"]
    figures += dict.fromkeys(key for each in rankings for row in each.rows for key in _parts(each.measure, row))

    def lines() -> Iterator[list[object]]:
        for number, comparison in enumerate(comparisons, 1):
            for rank, row in enumerate(comparison.ranking.ranked, 1):
                place = [number, rank, row.runs[0].name, _tested_on(row)]
                yield [*place, *map(row.distinguishing.get, names), *map(_figures(comparison, row).get, figures)]

    write_csv(path, ["ranking", "rank", "run", "tested_on", *names, *figures], lines())


def _tested_on(row: Row) -> str:
    return row.runs[0].tested_on + f", {wording.ADAPTED}" * row.adapted


def _figures(comparison: Comparison, row: Row) -> dict[str, object]:
    ranking, estimate = comparison.ranking, row.estimate
    key, others = ranking.measure.key, [name for name in OTHER_FIGURES if all(name in run.figures for run in row.runs)]
    return {
        key: estimate.value,
        f"{key}_low": estimate.low,
        f"{key}_high": estimate.high,
        f"{key}_deviation": estimate.deviation,
        **{name: fmean(run.figures[name] for run in row.runs) for name in others},
        ranking.measure.validation_key: row.validation,
        **dict(zip(DIFFERENCES, ranking.differences.get(row, ()), strict=False)),
        "reference": ranking.reference.runs[0].name,
        "seeds": len(row.runs),
        "times_chosen": next((each.times_chosen[row] for each in comparison.searches if row in each.rows), None),
        "runs": json.dumps([run.name for run in row.runs], ensure_ascii=False),
        **_parts(ranking.measure, row),
    }


def _parts(measure: wording.Measure, scored: Row | Search) -> dict[str, float]:
    """The score of each rating and corpus, under the names that the loggers give them."""
    prefixes = {"rating": "ccc", "corpus": f"{measure.key}_by_corpus"}
    return {f"{prefixes[kind]}/{name}": estimate.value for (kind, name), estimate in scored.parts.items()}


def write_searches(path: Path, comparisons: Sequence[Comparison]) -> None:
    """A JSON list with an object for each search."""
    found = [
        {"ranking": number, **_described(comparison, search)}
        for number, comparison in enumerate(comparisons, 1)
        for search in comparison.searches
    ]
    write_atomically(path, json.dumps(found, indent=2) + "\n")


def _described(comparison: Comparison, search: Search) -> dict[str, Any]:
    ranking, estimate = comparison.ranking, search.estimate

    def named(row: Row) -> dict[str, Any]:
        return {"run": row.runs[0].name, "settings": ranking.own(row)}

    return {
        "tested_on": _tested_on(search.final),
        "caveats": [*ranking.caveats, *[wording.ADAPTED_CAVEAT] * search.adapted, *comparison.search_caveats],
        "adapted": search.adapted,
        ranking.measure.key: estimate.value,
        ranking.measure.interval_key: [estimate.low, estimate.high],
        **_parts(ranking.measure, search),
        "by_seed": dict(zip(search.seeds, estimate.scores, strict=True)),
        "final": named(search.final),
        "rows": [named(row) | {"times_chosen": search.times_chosen[row]} for row in search.rows],
        "folds": [
            {"seed": seed, "fold": fold, "run": choice.row.runs[0].name, "validation": choice.validation}
            for choice in search.choices
            for seed, fold in choice.folds
        ],
    }


class Bar(NamedTuple):
    caption: str
    estimate: Estimate
    is_search: bool = False


def write_chart(path: Path, comparisons: Sequence[Comparison]) -> None:
    """Each search's and each row's score and interval, as SVG. Rankings by one measure share their axis."""
    bars = {
        each: [
            *(Bar(each.search_name(search), search.estimate, True) for search in each.searches),
            *(
                Bar(f"#{rank} {each.ranking.caption(row)}", row.estimate)
                for rank, row in enumerate(each.ranking.ranked, 1)
            ),
        ]
        for each in comparisons
    }

    def axis(comparison: Comparison) -> Axis:
        alike = [bar.estimate for each in bars if each.score_name == comparison.score_name for bar in bars[each]]
        ends = [comparison.scale * end for each in alike for end in (each.low, each.high, *each.scores)]
        return Axis.around(min(ends), max(ends), finest_step=comparison.scale / 100)

    headings = [" ".join([each.ranking.tested_on, *overrides(each.ranking.common)]) for each in comparisons]
    lines = [*headings, *(caveat for each in comparisons for caveat in each.caveats)]
    write_page(
        path,
        "comparison.svg",
        panels=[(each, " ".join(overrides(each.ranking.common)), bars[each], axis(each)) for each in comparisons],
        lines=sum(len(bars[each]) + len(each.caveats) + 4 for each in comparisons),
        caption_width=max(cell_len(wording.visible(bar.caption)) for each in bars.values() for bar in each),
        line_width=max(cell_len(wording.visible(line)) for line in lines),
    )
