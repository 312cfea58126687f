"""A comparison as tables for a paper: each ranking, its ratings and corpora, and the data sets side by side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from emotion.errors import listing
from emotion.evaluation.intervals import resampled_unit
from emotion.evaluation.parts import parts
from emotion.evaluation.ranking import Estimate, Row
from emotion.evaluation.run_settings import Settings, distinguishing_settings, overrides
from emotion.reporting.comparison_text import SEARCH_NOTE, Comparison
from emotion.reporting.markup import Table

#: The settings that say what a ranking was tested on.
OF_THE_TEST = ("data.", "protocol.")
#: The protocol's description, the name of the score and the mark of adaptation tell these.
SAID_OTHERWISE = ("protocol", "target", "adapt")
SEEDS_NOTE = "After ±: the standard deviation over the seeds."


def paper_tables(comparisons: Sequence[Comparison]) -> list[Table]:
    by_measure = defaultdict(list)
    for comparison in comparisons:
        by_measure[comparison.score_name].append(comparison)
    described = {each: _described(each, alike) for alike in by_measure.values() for each in alike}
    studies = [_across_data(alike, study, described) for alike in by_measure.values() if (study := _study(alike))]
    own = ([_ranked(each, described[each]), *_by_parts(each, described[each])] for each in comparisons)
    return [*studies, *chain.from_iterable(own)]


def _ranked(comparison: Comparison, described: str) -> Table:
    ranking, rows, found = comparison.ranking, comparison.ranking.ranked, comparison.searches
    heading, names = _names(rows, [ranking.own(row) for row in rows])
    estimates = [*(row.estimate for row in rows), *(search.estimate for search in found)]
    blank = [""] * len(found)
    columns = {
        "#": [*(str(rank) for rank, _ in enumerate(rows, 1)), *blank],
        heading: [*names, *map(comparison.search_name, found)],
        comparison.score_name: [" ".join(_figures(comparison, each)) for each in estimates],
    }
    notes = [*comparison.caveats, comparison.interval_note]
    if comparison.has_seeds:
        columns["Seeds"] = [str(len(each.scores)) for each in estimates]
        notes.append(SEEDS_NOTE)
    if len(rows) > 1:
        columns["Difference"] = [*(_minus(comparison.difference(row)) or "reference" for row in rows), *blank]
        notes.append("Differences from the reference are paired.")
    if found:
        columns["Chosen"] = [*map(comparison.times_chosen, rows), *blank]
        notes += [SEARCH_NOTE, *comparison.search_caveats]
        notes += [f"Best on validation data: {'; '.join(map(comparison.final_setting, found))}."]
    lines = [list(line) for line in zip(*columns.values(), strict=True)]
    caption = f"{comparison.score_name} on {described}."
    return Table(caption, [*columns], 2, [lines[: len(rows)], lines[len(rows) :]], notes)


def _by_parts(comparison: Comparison, described: str) -> Iterator[Table]:
    """A table with a column for each rating, and one with a column for each corpus, where there are several."""
    ranking, rows, found = comparison.ranking, comparison.ranking.ranked, comparison.searches
    heading, names = _names(rows, [ranking.own(row) for row in rows])
    blocks = [
        [(str(rank), name, row.parts) for rank, (name, row) in enumerate(zip(names, rows, strict=True), 1)],
        [("", comparison.search_name(search), search.parts) for search in found],
    ]
    for kind, score in {"rating": "CCC", "corpus": comparison.score_name}.items():
        if not (columns := [*dict.fromkeys(part for row in rows for part in row.parts if part.kind == kind)]):
            continue
        lines = [
            [
                line
                for rank, name, own in block
                for line in _two_lines([rank, name], [(comparison, own.get(part)) for part in columns])
            ]
            for block in blocks
        ]
        notes = [*comparison.caveats, comparison.interval_note, *[SEEDS_NOTE] * comparison.has_seeds]
        notes += _corpus_notes(rows) if kind == "corpus" else []
        notes += [SEARCH_NOTE, *comparison.search_caveats] if found else []
        headings = ["#", heading, *(part.name for part in columns)]
        yield Table(f"{score} by {kind} on {described}.", headings, 2, lines, notes)


def _corpus_notes(rows: Sequence[Row]) -> Iterator[str]:
    corpora = [
        (part.name, own) for row in rows for part, own in parts(row.predictions).items() if part.kind == "corpus"
    ]
    if len({frozenset(each.label for seed in own for each in seed.utterances) for _, own in corpora}) > 1:
        yield "Each UAR covers only the classes tested in its corpus, so the columns are not directly comparable."
    if lone := sorted({name for name, own in corpora if resampled_unit(own) != "speakers"}):
        yield f"With fewer than two named speakers, intervals say nothing of how speakers differ: {listing(lone)}."


def _two_lines(names: Sequence[str], scores: Iterable[tuple[Comparison, Estimate | None]]) -> list[list[str]]:
    """Intervals stand under their scores, to keep the columns narrow."""
    cells = [_figures(each, estimate) if estimate else ("n/a", "") for each, estimate in scores]
    return [list(line) for line in zip(*((name, "") for name in names), *cells, strict=True)]


def _study(comparisons: Sequence[Comparison]) -> list[tuple[Settings, dict[Comparison, Row]]]:
    """The settings that were run in several rankings, each with its row in those."""
    study: dict[tuple, tuple[Settings, dict[Comparison, Row]]] = {}
    for comparison in comparisons:
        rows = comparison.ranking.rows
        constant = set.intersection(*(set(row.settings.items()) for row in rows))
        of_the_test = {name for name, _ in constant if name.startswith(OF_THE_TEST)}
        for row in rows:
            own = {name: value for name, value in row.settings.items() if name not in of_the_test}
            study.setdefault((frozenset(own.items()), row.adapted), (own, {}))[1].setdefault(comparison, row)
    return [(own, rows) for own, rows in study.values() if len(rows) > 1]


def _across_data(
    comparisons: Sequence[Comparison],
    study: Sequence[tuple[Settings, dict[Comparison, Row]]],
    described: Mapping[Comparison, str],
) -> Table:
    """A column for each ranking."""
    columns = {each: own for each in comparisons if (own := [rows[each] for _, rows in study if each in rows])}

    def lines(name: str, estimates: Mapping[Comparison, Estimate]) -> list[list[str]]:
        return _two_lines([name], [(each, estimates.get(each)) for each in columns])

    firsts = [next(iter(rows.values())) for _, rows in study]
    heading, names = _names(firsts, distinguishing_settings([own for own, _ in study]))
    single, searched = [], []
    for name, (_, rows) in zip(names, study, strict=True):
        single += lines(name, {each: row.estimate for each, row in rows.items()})
    for adapted in (False, True):
        # Only a search among just the rows that its column shows.
        if estimates := {
            each: search.estimate
            for each, rows in columns.items()
            for search in each.searches
            if set(search.rows) == {row for row in rows if row.adapted == adapted}
        }:
            searched += lines(f"Search{' [adapted]' * adapted}", estimates)

    data = [each.ranking.runs[0].data for each in columns]
    titles = [name + f" ({number})" * (data.count(name) > 1) for number, name in enumerate(data, 1)]
    notes = []
    for name, title, (each, own) in zip(data, titles, columns.items(), strict=True):
        seeds = f"; seeds: {' or '.join(map(str, sorted({len(row.runs) for row in own})))}" * each.has_seeds
        notes += [f"{title}: {described[each].removeprefix(name).lstrip(',; ')}{seeds}.", *each.ranking.caveats]
        notes += each.search_caveats if searched else []
    notes += dict.fromkeys(note for each in columns for note in (*each.adapted_note, each.interval_note))
    notes += [*[SEEDS_NOTE] * any(each.has_seeds for each in columns), *[SEARCH_NOTE] * bool(searched)]
    return Table(f"{comparisons[0].score_name} on each data set.", [heading, *titles], 1, [single, searched], notes)


def _names(rows: Sequence[Row], distinguishing: Sequence[Settings]) -> tuple[str, list[str]]:
    """A heading, and each row's name. A lone setting heads the column. A folder is named only if nothing else tells."""
    keys = {name for settings in distinguishing for name in settings}
    lone = len(keys) == 1 and all(distinguishing)
    # A row is the default only beside others.
    unnamed = "default" if rows[1:] else rows[0].runs[0].model
    names = [" ".join(settings.values() if lone else overrides(settings)) or unnamed for settings in distinguishing]
    counts = Counter(names)
    return keys.pop() if lone else "Setting", [
        name + f" ({row.folders})" * (counts[name] > 1) + " [adapted]" * row.adapted
        for name, row in zip(names, rows, strict=True)
    ]


def _described(comparison: Comparison, alike: Sequence[Comparison]) -> str:
    """What a ranking was tested on, and how. The data's path is given only if their name is ambiguous."""
    ranking = comparison.ranking
    named = sum(each.ranking.tested_on == ranking.tested_on for each in alike) == 1
    said = {*SAID_OTHERWISE, *["data", "data.path"] * named}
    common = {name: value for name, value in ranking.common.items() if name not in said and value != "null"}
    protocols = " or ".join(dict.fromkeys(run.protocol for run in ranking.runs))
    return "; ".join(filter(None, [ranking.tested_on, protocols, " ".join(overrides(common))]))


def _figures(comparison: Comparison, estimate: Estimate) -> tuple[str, str]:
    """The score with its spread, and the interval."""
    spread = "" if estimate.deviation is None else f" ± {comparison.number(estimate.deviation)}"
    return _minus(comparison.number(estimate.value) + spread), _minus(comparison.span(estimate))


def _minus(figures: str) -> str:
    return figures.replace("-", "−")
