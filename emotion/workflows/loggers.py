"""Builds what the config's `_target_` entries describe, and gives the loggers a run's result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from torch.utils.tensorboard.summary import hparams

from emotion.errors import InputError, require
from emotion.evaluation.wording import measure
from emotion.reporting import logged


def instantiated(
    group: str, config: Mapping[str, Any], kind: type = object, run: Path = Path(), fit: str = "", score: str = ""
) -> Any:
    """The config's objects, with places such as `{run}` filled in. Each must be of the `kind`, or null."""
    places = {"run": run, "run_name": run.name, "fit": fit, "score": score}

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return [*map(filled, value)]
        for name, place in places.items() if isinstance(value, str) else ():
            value = value.replace(f"{{{name}}}", str(place).replace("${", r"\${"))
        return value

    try:
        built = instantiate(filled(dict(config)), _convert_="all")
    except InstantiationException as error:
        target = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"{group} cannot be built. {target}: {error.__cause__}") from error
    if kind is object:
        return built
    for name, each in built.items():
        require(isinstance(each, kind | None), f"{group}.{name} needs a `_target_` that is a {kind.__name__}.")
    return {name: each for name, each in built.items() if each is not None}


@contextmanager
def closing_loggers(loggers: Sequence[Logger]) -> Iterator[None]:
    try:
        yield
    finally:
        for logger in loggers:
            # W&B would otherwise put the next fit in the same run.
            if isinstance(logger, WandbLogger):
                logger.experiment.finish()


def log_result(loggers: Sequence[Logger], metrics: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    scores, columns, key = logged.scores(metrics), logged.columns(metrics, settings), measure(metrics).key
    with closing_loggers(loggers):
        for logger in loggers:
            if isinstance(logger, TensorBoardLogger):
                # `log_hyperparams` would declare the HParams tab's columns, and TensorBoard heeds one run's alone.
                for summary in hparams(columns, scores)[1:]:
                    logger.experiment.file_writer.add_summary(summary)
                for name, image in logged.images(metrics).items():
                    logger.experiment.add_image(name, image, 0, dataformats="HWC")
            else:
                logger.log_hyperparams(columns)
            logger.log_metrics(scores, 0)
            for fold in metrics["folds"]:
                logger.log_metrics({f"test/{key}_by_fold": fold[key]}, fold["fold"])
            logger.finalize("success")
