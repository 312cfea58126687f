"""`emotion compare`: one table and one chart for the runs under a folder."""

import argparse
import textwrap
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console

from emotion.cli.summary import say
from emotion.errors import require
from emotion.evaluation.runs import find_runs
from emotion.evaluation.wording import visible
from emotion.reporting.comparison import Entry, Ranking, rank, write_chart, write_table

HEADINGS = ["#", "UAR", "against the best", "validation"]
INDENT = " " * 3


def run(arguments: argparse.Namespace) -> None:
    show_comparison(Path(arguments.folder))


def show_comparison(folder: Path) -> None:
    runs, left_out = find_runs(folder)
    for name, cause in left_out.items():
        say(f"Skipped {folder / name}. {cause}", "yellow")
    require(runs, f"{folder} holds no finished run of `emotion train` or `emotion evaluate`.")
    rankings = rank(runs)
    for ranking in rankings:
        say("")
        say(ranking.tested_on, "bold")
        if ranking.common:
            say(" ".join(ranking.common), "dim")
        _print_table(ranking)
    say("")
    say("UAR in per cent, with 95% intervals. The one against the best run is paired.", "dim")
    if len(rankings) > 1:
        say("The rankings differ in their data or in how they were tested: do not compare across them.", "yellow")
    table, chart = folder / "comparison.csv", folder / "comparison.svg"
    write_table(table, rankings)
    write_chart(chart, rankings)
    say(f"Wrote {table} and {chart}")


def _print_table(ranking: Ranking) -> None:
    """Captions that do not all fit beside their figures go under them, so that no setting or folder is broken."""
    rows = [HEADINGS, *map(_figures, ranking.entries)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    heading, *lines = ("  ".join(map(str.rjust, row, widths)) for row in rows)
    captions, room = [visible(ranking.caption(entry)) for entry in ranking.entries], Console().width - len(INDENT)
    beside = len(heading) + max(map(cell_len, captions)) <= room
    say(f"{heading}{INDENT}run" if beside else heading, "dim")
    for line, caption in zip(lines, captions, strict=True):
        if beside:
            say(line + INDENT + caption)
        else:
            say(line, "bold")
            for part in textwrap.wrap(caption, max(room, 1), break_long_words=False, break_on_hyphens=False):
                say(INDENT + part)


def _figures(entry: Entry) -> list[str]:
    figures, validation = entry.run.figures, entry.run.validation_uar
    unpaired = "" if entry.rank == 1 else "other test audio"
    return [
        str(entry.rank),
        _estimate(figures["uar"], figures["uar_low"], figures["uar_high"]),
        _estimate(*entry.difference, sign="+") if entry.difference else unpaired,
        "" if validation is None else f"{100 * validation:.1f}",
    ]


def _estimate(value: float, low: float, high: float, sign: str = "") -> str:
    return "{} [{}, {}]".format(*(f"{100 * number:{sign}z.1f}" for number in (value, low, high)))
