"""`emotion compare`: one table and one chart for the runs under a folder."""

import argparse
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from emotion.cli.summary import say
from emotion.errors import require
from emotion.evaluation.comparison import Ranking, rank, write_chart, write_table
from emotion.evaluation.runs import find_runs
from emotion.evaluation.wording import visible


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
        Console().print(_table(ranking))
    say("")
    say("UAR in per cent, with 95% intervals. The one against the best run is paired.", "dim")
    if len(rankings) > 1:
        say("The rankings differ in their data or in how it was tested: do not compare across them.", "yellow")
    table, chart = folder / "comparison.csv", folder / "comparison.svg"
    write_table(table, rankings)
    write_chart(chart, rankings)
    say(f"Wrote {table} and {chart}")


def _table(ranking: Ranking) -> Table:
    table = Table(
        Column("#", justify="right"),
        Column("run", overflow="fold"),
        *(Column(name, justify="right", overflow="fold") for name in ("UAR", "against the best", "validation")),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        collapse_padding=True,
        header_style="dim",
    )
    for entry in ranking.entries:
        figures, validation = entry.run.figures, entry.run.validation_uar
        unpaired = "" if entry.rank == 1 else "other test audio"
        table.add_row(
            str(entry.rank),
            Text(visible(ranking.caption(entry))),
            _estimate(figures["uar"], figures["uar_low"], figures["uar_high"]),
            _estimate(*entry.difference, sign="+") if entry.difference else unpaired,
            "" if validation is None else f"{100 * validation:.1f}",
        )
    return table


def _estimate(value: float, low: float, high: float, sign: str = "") -> Text:
    middle, lower, upper = (f"{100 * number:{sign}z.1f}" for number in (value, low, high))
    return Text.assemble((middle, "bold"), f" [{lower}, {upper}]")
