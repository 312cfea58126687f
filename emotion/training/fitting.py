"""One fit by a Trainer, and the module for models that have a procedure of their own."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import lightning

from emotion.models.base import Examples, SelfFittingModel
from emotion.training.trainers import stoppable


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


def run_fit(trainer: lightning.Trainer, module: lightning.LightningModule, checkpoint: Path | None = None) -> None:
    with stoppable(trainer):
        trainer.fit(module, ckpt_path=checkpoint, weights_only=True)
