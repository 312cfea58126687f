"""The few lines that end a run."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from emotion.evaluation import wording
from emotion.evaluation.wording import decimal, percent, visible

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
    {"classes": _print_classes, "ratings": _print_ratings}[metrics["target"]](metrics)
    say("")
    for caveat in wording.caveats(metrics):
        say(caveat, "yellow")
    print_closing(metrics, folder)


def print_closing(metrics: Mapping[str, Any], folder: Path) -> None:
    for note in metrics["notes"]:
        say(note)
    if metrics["skipped"]:
        say(f"Skipped {wording.counted(len(metrics['skipped']), 'utterance')}; metrics.json says why.", "yellow")
    say(f"Device: {metrics['device']}", "dim")
    say(f"Results in {folder}")
    say("  " + "  ".join(name for name in RESULT_FILES if (folder / name).exists()), "dim")


def _print_classes(metrics: Mapping[str, Any]) -> None:
    _print_table(
        ["class", "recall"], [([label, percent(recall)], recall) for label, recall in metrics["recall"].items()]
    )
    say(f"UAR, the unweighted average recall, is their mean. Chance is {percent(1 / len(metrics['labels']))}.", "dim")


def _print_ratings(metrics: Mapping[str, Any]) -> None:
    rows = []
    for name, ccc in metrics["ccc"].items():
        ends, pearson, rmse = (metrics[key][name] for key in ("ccc_interval", "pearson", "rmse"))
        rows.append(([name, decimal(ccc), wording.span(ends, decimal), decimal(pearson), f"{rmse:#.3g}"], ccc))
    _print_table(["rating", "CCC", "95% interval", "Pearson", "RMSE"], rows)
    say("CCC, the concordance correlation, is 1 for exact ratings and 0 for chance.", "dim")


def _print_table(header: Sequence[str], rows: Iterable[tuple[Sequence[str], float]]) -> None:
    """Each row has a name and figures, then a bar for its score."""
    table = Table(box=None, header_style="dim")
    table.add_column(Text(visible(header[0])), overflow="fold")
    for name in header[1:]:
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column(style="cyan", no_wrap=True, overflow="crop")
    stroke = "━" if Console().encoding.startswith("utf") else "-"
    for cells, score in rows:
        table.add_row(*(Text(visible(cell)) for cell in cells), stroke * round(BAR_WIDTH * score))
    Console().print(table)
