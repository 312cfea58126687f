"""`emotion compare`: tables and a chart for the runs under a folder."""

import argparse
import textwrap
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console

from emotion.cli.summary import say
from emotion.errors import require
from emotion.evaluation import wording
from emotion.evaluation.ranking import rank
from emotion.evaluation.reference import with_reference
from emotion.evaluation.run_settings import overrides
from emotion.evaluation.runs import find_runs
from emotion.evaluation.search import Search
from emotion.files import write_atomically
from emotion.reporting.comparison import write_chart, write_searches, write_table
from emotion.reporting.comparison_text import SEARCH_NOTE, Comparison
from emotion.reporting.markup import as_latex, as_markdown
from emotion.reporting.paper_tables import paper_tables

INDENT = " " * 3


def run(arguments: argparse.Namespace) -> None:
    show_comparison(Path(arguments.folder), arguments.reference)


def show_comparison(folder: Path, reference: str | None = None) -> None:
    runs, left_out = find_runs(folder)
    for name, cause in left_out.items():
        say(f"Skipped {folder / name}. {cause}", "yellow")
    require(runs, f"{folder} holds no finished run of `emotion train` or `emotion evaluate`.")
    rankings = rank(runs) if reference is None else with_reference(rank(runs), reference, folder)
    comparisons = [*map(Comparison, rankings)]
    for comparison in comparisons:
        _print_ranking(comparison)
        if reference is not None and not comparison.ranking.chosen_reference:
            say(f"No row here fits --reference '{reference}', so the best is the reference.", "yellow")
    say("")
    for note in dict.fromkeys(each.interval_note for each in comparisons):
        say(f"{note} Differences are paired.", "dim")
    if len(rankings) > 1:
        say("The rankings differ in their data or in how they were tested: do not compare across them.", "yellow")
    if any(each.searches for each in comparisons):
        say(SEARCH_NOTE, "dim")
    for comparison in comparisons:
        for search in comparison.searches:
            _print_search(comparison, search)
    say("")
    _write_files(folder, comparisons)


def _write_files(folder: Path, comparisons: list[Comparison]) -> None:
    tables = paper_tables(comparisons)
    write_table(folder / "comparison.csv", comparisons)
    write_chart(folder / "comparison.svg", comparisons)
    write_atomically(folder / "comparison.md", as_markdown(tables))
    write_atomically(folder / "comparison.tex", as_latex(tables))
    write_searches(folder / "search.json", comparisons)
    say(f"Results in {folder}")
    say("  comparison.csv  comparison.svg  comparison.md  comparison.tex  search.json", "dim")


def _print_ranking(comparison: Comparison) -> None:
    ranking = comparison.ranking
    say("")
    say(ranking.tested_on, "bold")
    if ranking.common:
        say(" ".join(overrides(ranking.common)), "dim")
    _print_table(comparison)
    for note in (*comparison.caveats, *comparison.search_caveats):
        say(note, "yellow")
    for row in ranking.ranked:
        for repeat, counted in row.repeats.items():
            say(f"{repeat.short_name}/ repeats the settings and seed of {counted.short_name}/, and is not counted.")


def _print_table(comparison: Comparison) -> None:
    """Print a ranking's table. If the captions do not all fit beside the figures, they go under them."""
    ranking = comparison.ranking
    rows = ranking.ranked
    columns = {
        "#": [str(rank) for rank, _ in enumerate(rows, 1)],
        comparison.score_name: [comparison.with_span(row.estimate) for row in rows],
        "seeds": [str(len(row.runs)) for row in rows if comparison.has_seeds],
        "SD": [comparison.number(row.estimate.deviation) for row in rows],
        comparison.against: [*map(comparison.difference, rows)],
        "validation": [comparison.number(row.validation) for row in rows],
        "chosen": [*map(comparison.times_chosen, rows)],
    }
    filled = [[name, *cells] for name, cells in columns.items() if any(cells)]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in filled]
    heading, *lines = map("  ".join, zip(*padded, strict=True))
    captions, room = [wording.visible(ranking.caption(row)) for row in rows], Console().width - len(INDENT)
    beside = len(heading) + max(map(cell_len, captions)) <= room
    say(f"{heading}{INDENT}run" if beside else heading, "dim")
    for line, caption in zip(lines, captions, strict=True):
        if beside:
            say(line + INDENT + caption)
        else:
            say(line, "bold")
            for part in textwrap.wrap(caption, max(room, 1), break_long_words=False, break_on_hyphens=False):
                say(INDENT + part)


def _print_search(comparison: Comparison, search: Search) -> None:
    ranking, estimate, measure = comparison.ranking, search.estimate, comparison.ranking.measure
    tested_on = " ".join([ranking.tested_on, *overrides(ranking.common)]) + f", {wording.ADAPTED}" * search.adapted
    say("")
    say(f"{comparison.search_name(search)}: {measure.name} {measure.text(estimate.value)} on {tested_on}", "bold")
    seeds = f"; mean of {len(estimate.scores)} seeds, SD {comparison.number(estimate.deviation)}"
    ends = wording.span([estimate.low, estimate.high], measure.text)
    say(f"95% interval {ends}{seeds * (len(estimate.scores) > 1)}. Report this, not the best row's score.")
    say(f"For a final model, take the best on validation data: {ranking.caption(search.final)}")
    if search.adapted:
        say(wording.ADAPTED_CAVEAT, "yellow")
