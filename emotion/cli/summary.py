"""The few lines that end a run."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from emotion.evaluation import wording
from emotion.evaluation.wording import visible
from emotion.reporting import tables

BAR_WIDTH = 24
RESULT_FILES = ["report.html", "metrics.json", "predictions.csv", "clusters.csv", "model.safetensors"]


def say(text: str, style: str = "") -> None:
    """Print one line as it is: no markup, and no break that would spoil a path for copying."""
    Console().print(Text(visible(text), style), soft_wrap=True)


def print_summary(metrics: Mapping[str, Any], folder: Path) -> None:
    say("")
    say(f"{wording.named_score(metrics)} on {wording.data_name(metrics)}", "bold")
    say(wording.interval_sentence(metrics))
    say(f"{metrics['protocol']}; {wording.counted(metrics['predictions'], 'prediction')}")
    say("")
    for table in (tables.parts(metrics), *tables.breakdowns(metrics)):
        _print_table(table)
    for caveat in wording.caveats(metrics):
        say(caveat, "yellow")
    print_closing(metrics, folder)


def print_closing(metrics: Mapping[str, Any], folder: Path) -> None:
    for note in wording.plain_notes(metrics):
        say(note)
    if metrics["skipped"]:
        say(f"Skipped {wording.counted(len(metrics['skipped']), 'utterance')}; metrics.json says why.", "yellow")
    say(f"Device: {metrics['device']}", "dim")
    say(f"Results in {folder}")
    say("  " + "  ".join(name for name in RESULT_FILES if (folder / name).exists()), "dim")


def _print_table(table: tables.Table) -> None:
    console = Console()
    stroke = "━" if console.encoding.startswith("utf") else "-"
    whole = _grid(table, (), stroke)
    fits = console.measure(whole, options=console.options.update_width(10_000)).maximum <= console.width
    console.print(whole if fits else _grid(table, table.minor, stroke))
    for hint in table.hints:
        say(hint, "dim")
    say("")


def _grid(table: tables.Table, left_out: Collection[int], stroke: str) -> Table:
    """The table for rich to print. One with a single column of figures also gets bars."""
    names, *headings = (Text(visible(heading)) for heading in table.header)
    shown = [column for column in range(len(headings)) if column not in left_out]
    grid = Table(box=None, header_style="dim")
    grid.add_column(names, overflow="fold")
    for column in shown:
        grid.add_column(headings[column], justify="right", no_wrap=True)
    if has_bars := len(headings) == 1:
        grid.add_column(style="cyan", no_wrap=True, overflow="crop")
    for row in table.rows:
        bar = [stroke * round(BAR_WIDTH * row.score)] if has_bars else []
        grid.add_row(Text(visible(row.name)), *(row.cells[column] for column in shown), *bar)
    return grid
