"""`emotion train [overrides] [-m]`"""

from collections.abc import Sequence

from omegaconf import DictConfig

from emotion.cli.configured import launch, run_job
from emotion.cli.sweep import in_sweep


def run(words: Sequence[str]) -> None:
    launch("train", words, _task, compare=True)


def _task(config: DictConfig) -> float | None:
    """Returns the validation score, never the test score, since a sweeper optimises what a task returns."""
    from emotion.cli.summary import print_summary, say
    from emotion.evaluation import wording

    finished = run_job("train", config)
    metrics = finished.metrics
    if in_sweep():
        say(f"{finished.folder.name}: {wording.named_score(metrics)} on {wording.tested_on(metrics)}")
    else:
        print_summary(metrics, finished.folder)
    return metrics[wording.measure(metrics).validation_key]
