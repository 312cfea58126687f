"""`emotion train [overrides] [-m]`"""

from collections.abc import Sequence

from omegaconf import DictConfig

from emotion.cli.configured import launch, run_job


def run(words: Sequence[str]) -> None:
    launch("train", words, _task)


def _task(config: DictConfig) -> float | None:
    """Returns the validation score, never the test score, since a sweeper optimises what a task returns."""
    from emotion.cli.summary import print_summary

    finished = run_job("train", config)
    print_summary(finished.metrics, finished.folder)
    return finished.metrics["validation_uar"]
