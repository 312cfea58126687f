"""Fits a model of any kind with a Trainer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import lightning
import torch

from emotion.errors import require
from emotion.kernels.threads import run_in_threads
from emotion.models import Model
from emotion.models.base import Examples, SelfFittingModel
from emotion.models.lstm import LSTM
from emotion.training.checkpoints import AtomicCheckpointIO, ThriftyCheckpoint
from emotion.training.descent import DescentModule
from emotion.training.trainers import chosen_device, exit_if_terminated, make_trainer

#: Those that leave the weights in float32, as prediction needs them.
PRECISIONS = (None, 32, "32", "32-true", 16, "16", "16-mixed", "bf16", "bf16-mixed")


@dataclass(frozen=True)
class Job:
    """One fit."""

    training: Examples
    #: Held-out examples by which gradient training chooses its epoch. The final fit, on all the data, has none.
    validation: Examples | None
    #: Without validation examples, the number of epochs of its schedule after which gradient training stops.
    chosen_epochs: int | None
    trainer: Mapping[str, Any]
    seed: int
    #: Where an unfinished fit keeps what it needs to go on.
    checkpoint: Path
    #: Takes an epoch's number and its figures.
    log: Callable[[int, Mapping[str, float]], None]


class SelfFittingModule(lightning.LightningModule):
    """MESLiN or a baseline: each training step is an epoch of the model's own procedure, such as a round of EM."""

    def __init__(self, model: SelfFittingModel, job: Job) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model = model
        self.job = job

    def configure_optimizers(self) -> None:
        return None

    def train_dataloader(self) -> Iterator[int]:
        return count()

    def on_train_start(self) -> None:
        self.epochs = self.model.fit(self.job.training)

    def training_step(self, epoch: int) -> None:
        if (figures := next(self.epochs, None)) is None:
            self.trainer.should_stop = True
        else:
            self.job.log(epoch, figures)


def fit(model: Model, job: Job, placed: lightning.Trainer) -> int | None:
    """Fit the model in place. Gradient training returns the number of epochs that it chose.

    Self-fitting models share the `placed` Trainer, since building one takes as long as fitting a small head.
    """
    if isinstance(model, LSTM):
        return descend(model, job)
    assert isinstance(model, SelfFittingModel)
    _run(placed, SelfFittingModule(model, job))
    return None


def descend(model: LSTM, job: Job) -> int:
    scheduled = job.trainer["max_epochs"]
    require(type(scheduled) is int and scheduled >= 1, "trainer.max_epochs must be a whole number of at least 1.")
    require(job.trainer["precision"] in PRECISIONS, "trainer.precision must be null, 32, 16-mixed or bf16-mixed.")
    device = chosen_device(job.trainer)
    gpus = [device] if device.type == "cuda" else []
    trainer = make_trainer(
        job.trainer,
        max_epochs=job.chosen_epochs or scheduled,
        precision=job.trainer["precision"] or ("16-mixed" if gpus else "32-true"),
        enable_checkpointing=True,
        callbacks=[ThriftyCheckpoint(job.checkpoint)],
        plugins=[AtomicCheckpointIO()],
    )
    module = DescentModule(model, job)
    with torch.random.fork_rng(devices=gpus):
        # A lone job runs in this thread, with denormals flushed: vanishing gradients would slow it tenfold.
        run_in_threads(lambda kept: _run(trainer, module, kept), [job.checkpoint if job.checkpoint.exists() else None])
    model.eval()
    if not module.selection.epochs:
        return len(module.history)
    model.load_state_dict(module.selection.weights)
    return module.selection.epochs


def _run(trainer: lightning.Trainer, module: lightning.LightningModule, checkpoint: Path | None = None) -> None:
    try:
        trainer.fit(module, ckpt_path=checkpoint, weights_only=True)
    finally:
        exit_if_terminated(trainer)
