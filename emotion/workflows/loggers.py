"""Sends a run's result to its loggers, and closes them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from torch.utils.tensorboard.summary import hparams

from emotion.evaluation.wording import measure
from emotion.reporting import logged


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
