"""The few lines that end a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from emotion.evaluation import wording
from emotion.evaluation.wording import percent, visible

BAR_WIDTH = 24
RESULT_FILES = ["report.html", "metrics.json", "predictions.csv", "clusters.csv", "model.safetensors"]


def say(text: str, style: str = "") -> None:
    """Print one line as it is: no markup, and no break that would spoil a path for copying."""
    Console().print(Text(visible(text), style), soft_wrap=True)


def print_summary(metrics: Mapping[str, Any], folder: Path) -> None:
    say("")
    say(f"{wording.score_name(metrics)} {percent(metrics['uar'])} on {wording.data_name(metrics)}", "bold")
    say(wording.interval_sentence(metrics))
    say(f"{metrics['protocol']}; {wording.counted(metrics['predictions'], 'prediction')}")
    say("")
    Console().print(_recalls(metrics["recall"]))
    say(f"UAR, the unweighted average recall, is their mean. Chance is {percent(1 / len(metrics['labels']))}.", "dim")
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


def _recalls(recalls: Mapping[str, float]) -> Table:
    table = Table(box=None, header_style="dim")
    table.add_column("class", overflow="fold")
    table.add_column("recall", justify="right", no_wrap=True)
    table.add_column(style="cyan", no_wrap=True, overflow="crop")
    stroke = "━" if Console().encoding.startswith("utf") else "-"
    for label, recall in recalls.items():
        table.add_row(Text(visible(label)), percent(recall), stroke * round(BAR_WIDTH * recall))
    return table
