"""Runs a plan's folds on the ranks of a job."""

from collections.abc import Sequence

from emotion.data.splits import Fold
from emotion.models.base import SelfFittingModel
from emotion.progress import progress_bar
from emotion.training import ranks
from emotion.training.crossvalidation import CrossValidation, FoldResult


def run_folds(study: CrossValidation, folds: Sequence[Fold]) -> list[FoldResult]:
    """Every fold's result on every rank, and the final model on the leader.

    For a self-fitting model each rank takes other folds. For gradient training all take each fold together.
    """
    together = not isinstance(study.pipeline.model, SelfFittingModel)
    at_once = 1 if together else ranks.current().count
    results: list[FoldResult] = []
    with progress_bar("Fitting folds", len(folds) + 1) as advance:
        for first in range(0, len(folds), at_once):
            own = first + ranks.current().number % at_once
            outcomes = ranks.gather(study.run_fold(own, folds[own]) if own < len(folds) else None)
            for number, result in enumerate(filter(None, outcomes[:at_once]), first):
                if number != own:
                    _adopt(study, f"fold_{number:02}", result)
                results.append(result)
                advance(1)
        if together or ranks.leading():
            study.fit_final(results)
    return results


def _adopt(study: CrossValidation, name: str, result: FoldResult) -> None:
    """Log and keep another rank's fold as one's own."""
    if not study.folder.kept(name):
        for epoch, values in enumerate(zip(*result.curves.values(), strict=True)):
            study.monitor.log_epoch(name, epoch, dict(zip(result.curves, values, strict=True)))
        study.folder.keep(name, vars(result))
