"""`emotion check [overrides]`"""

import math
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from rich.console import Console
from rich.table import Table
from rich.text import Text

from emotion import experiment
from emotion.cli.configured import launch

if TYPE_CHECKING:
    from emotion.data.audit import Audit
    from emotion.data.manifest import Manifest

MOST_ROWS = 50


def run(words: Sequence[str]) -> None:
    others = [word for word in words if not word.startswith("hydra.run.dir=")]
    # Hydra makes a folder for every job, and this one has nothing to keep.
    with tempfile.TemporaryDirectory() as scratch:
        launch("check", [f"hydra.run.dir={scratch}", *others], _task)


def _task(config: DictConfig) -> None:
    settings = experiment.settings_of("train", config, HydraConfig.get().overrides.task)

    from emotion.cli.summary import say
    from emotion.evaluation.wording import counted

    with experiment.slow_imports():
        from emotion.workflows.check import audit_corpus, plan_audited
        from emotion.workflows.start import StartingModel

    start = StartingModel.of(settings)
    settings = start.settings if start else settings
    audit = audit_corpus(settings, start)
    manifest = audit.usable_manifest()
    minutes = sum(clip.seconds for clip in audit.clips.values()) / 60
    name = f"{manifest.name} (synthetic)" if manifest.synthetic else manifest.name
    say(f"{name}: {counted(len(manifest.utterances), 'usable utterance')}, {minutes:,.1f} minutes", "bold")
    for column in ("corpus", "label", "speaker"):
        _print_counts(audit, column)
    _print_ratings(manifest)
    for caution in audit.cautions():
        say(caution, "" if caution in manifest.notes else "yellow")
    audit.require_usable(settings.skip_bad_files)
    if audit.causes:
        say(f"Training would skip {counted(len(audit.causes), 'file')}; skip_bad_files=false lists them.", "yellow")
    plan = plan_audited(audit, settings, start)
    for note in plan.notes:
        say(note)
    shared = ", with speakers shared between training and test" if plan.shares_speakers else ""
    verdict = (
        "Training can run, but the classes differ in more than their labels" if audit.confounds else "Ready to train"
    )
    say(f"{verdict}: {plan.description}{shared}.")


def _print_counts(audit: "Audit", column: str) -> None:
    from emotion.cli.summary import say
    from emotion.evaluation.wording import visible

    durations = defaultdict(list)
    for index, clip in audit.clips.items():
        if (name := getattr(audit.manifest.utterances[index], column)) is not None:
            durations[name].append(clip.seconds)
    if not durations:
        return
    table = Table(column, box=None, header_style="dim")
    for heading in ("utterances", "minutes", "shortest, s", "longest, s"):
        table.add_column(heading, justify="right")
    for name, seconds in sorted(durations.items())[:MOST_ROWS]:
        figures = sum(seconds) / 60, min(seconds), max(seconds)
        table.add_row(Text(visible(name)), f"{len(seconds):,}", *(f"{figure:,.1f}" for figure in figures))
    Console().print("", table)
    say(f" and {len(durations) - MOST_ROWS:,} more" if len(durations) > MOST_ROWS else "")


def _print_ratings(manifest: "Manifest") -> None:
    from emotion.evaluation.wording import visible

    table = Table("rating", box=None, header_style="dim")
    for heading in ("utterances", "least", "mean", "greatest", "deviation"):
        table.add_column(heading, justify="right")
    for place, name in enumerate(manifest.ratings[:MOST_ROWS]):
        values = [each.ratings[place] for each in manifest.utterances if not math.isnan(each.ratings[place])]
        figures = (min(values), statistics.fmean(values), max(values), statistics.pstdev(values)) if values else ()
        table.add_row(Text(visible(name)), f"{len(values):,}", *(f"{figure:,.2f}" for figure in figures))
    if manifest.ratings:
        Console().print("", table, "")
