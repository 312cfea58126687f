"""Lightning Trainers that keep quiet and leave no files."""

import logging
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from emotion.errors import InputError, require
from emotion.training import ranks


class StartedRanks(LightningEnvironment):
    """Tells Lightning where this process stands, so that it neither starts others nor guesses from Slurm."""

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def world_size(self) -> int:
        return ranks.current().count

    def global_rank(self) -> int:
        return ranks.current().number

    def local_rank(self) -> int:
        return ranks.current().local

    def teardown(self) -> None:
        """Lightning's would delete torchrun's WORLD_SIZE."""


def make_trainer(settings: Mapping[str, Any], **fixed: Any) -> lightning.Trainer:
    """A Trainer over all ranks, from the `trainer` settings. `fixed` arguments are the job's own, and win."""
    silent = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    arguments = {**silent, **settings, **fixed}
    arguments["plugins"] = [*fixed.get("plugins", []), StartedRanks()]
    require(arguments.pop("strategy", "auto") in ("auto", "ddp"), "trainer.strategy can only be auto or ddp.")
    if ranks.current().count > 1:
        arguments["strategy"] = "ddp"
    if arguments["accelerator"] == "auto":
        # Lightning would also pick Apple's GPUs, which lack the float64 that filters and mixtures need.
        arguments["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return lightning.Trainer(**arguments)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"The trainer settings cannot be used: {error}") from error


def placed_trainer(device: torch.device) -> lightning.Trainer:
    """A full-precision Trainer on one device, whatever the settings for gradient training are.

    Its fits last until their module stops them, so it can run any number of them.
    """
    with ranks.alone():
        devices = [device.index] if device.index else 1
        return make_trainer({"accelerator": device.type, "devices": devices}, max_epochs=-1)


def chosen_device(settings: Mapping[str, Any]) -> torch.device:
    """The device that the settings choose for this rank. Building their Trainer also checks them all."""
    return make_trainer(settings).strategy.root_device


def exit_if_terminated(trainer: lightning.Trainer) -> None:
    """On SIGTERM Lightning ends a fit with status 0, as if it had succeeded, and lets a prediction go on."""
    if trainer.received_sigterm:
        raise SystemExit(128 + signal.SIGTERM)


@contextmanager
def stoppable(trainer: lightning.Trainer) -> Iterator[None]:
    """Let Ctrl-C and SIGTERM end the block as they end other code. On Ctrl-C Lightning exits with status 1."""
    try:
        yield
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise stop.__context__ from None
        raise
    finally:
        exit_if_terminated(trainer)


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hold back advice that is meant for those who write Lightning or scikit-learn code, not for our users."""
    loggers = [logging.getLogger(name) for name in ("lightning", "lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"(lightning|sklearn)\b")
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
