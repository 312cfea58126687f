"""Gradient training of the LSTM."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from emotion.errors import require
from emotion.kernels.threads import run_in_threads
from emotion.models.lstm import LSTM
from emotion.models.lstm_layers import State
from emotion.ragged import valid
from emotion.training import ranks
from emotion.training.fitting import Job, run_fit
from emotion.training.lstm.checkpoints import AtomicCheckpointIO, ThriftyCheckpoint
from emotion.training.lstm.distortion import Distorter
from emotion.training.lstm.epochs import Batch, Epochs
from emotion.training.lstm.selection import Selection
from emotion.training.scoring import utterance_scores
from emotion.training.trainers import chosen_device, make_trainer

#: The part of the schedule over which the learning rate rises.
WARM_UP = 0.1
#: Adam moves every weight about equally far, so a layer with more inputs than this gets a lower rate in proportion.
WIDE_LAYER = 512
#: Those that leave the weights in float32, as prediction needs them.
PRECISIONS = (None, 32, "32", "32-true", 16, "16", "16-mixed", "bf16", "bf16-mixed")


def descend(model: LSTM, job: Job) -> int:
    """Fit the model in place, and return the number of epochs that it chose."""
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
    checkpoint = job.checkpoint if job.checkpoint.exists() else None
    with torch.random.fork_rng(devices=gpus):
        # A lone job runs in this thread, with denormals flushed: vanishing gradients would slow it tenfold.
        run_in_threads(lambda kept: run_fit(trainer, module, kept), [checkpoint])
    model.eval()
    if not module.selection.epochs:
        return len(module.history)
    model.load_state_dict(module.selection.weights)
    return module.selection.epochs


class DescentModule(lightning.LightningModule):
    """AdamW on the weighted cross-entropy, with a learning rate that rises and then falls along a cosine to zero."""

    def __init__(self, model: LSTM, job: Job) -> None:
        super().__init__()
        self.model = model.train()
        self.job = job
        self.epochs = Epochs(job.training, model.recipe, job.seed)
        self.distorter = Distorter(job.training, model.recipe)
        self.selection = Selection()
        #: The figures of each finished epoch.
        self.history: list[dict[str, float]] = []
        self._states: list[State] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        recipe = self.model.recipe
        by_scale = defaultdict(list)
        for weights in self.parameters():
            by_scale[min(1, WIDE_LAYER / weights.shape[1]) if weights.ndim == 2 else 1].append(weights)
        groups = [{"params": group, "peak": scale * recipe.learning_rate} for scale, group in by_scale.items()]
        # Lightning cannot clip the gradients of a fused optimiser under mixed precision.
        return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=not self.trainer.gradient_clip_val)

    def train_dataloader(self) -> "_NextEpoch":
        return _NextEpoch(self)

    def on_train_epoch_start(self) -> None:
        seed = int(np.random.SeedSequence([self.job.seed, len(self.history), self.global_rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        self._losses: list[Tensor] = []

    def training_step(self, batch: Batch) -> Tensor:
        progress = (len(self.history) + batch.progress) / self.job.trainer["max_epochs"]
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak"] * rate_factor(progress)
        if not batch.continues:
            self._states, self._distortion = [], self.distorter.draw(len(batch.features))
        with batch.portion.normalised_as_whole(self.model):
            losses = self._item_losses(self._distortion(batch.features), batch.frames, batch.targets)
        loss = (losses * batch.shares).sum()
        self._losses.append(loss.detach())
        return loss

    def on_train_epoch_end(self) -> None:
        figures = {"loss": fmean(ranks.gather(torch.stack(self._losses).mean().item()))}
        require(math.isfinite(figures["loss"]), "The LSTM diverged. Lower model.learning_rate.")
        if validation := self.job.validation:
            scores = utterance_scores(self.model, validation, self.device)
            figures |= self.selection.consider(len(self.history) + 1, self.model.train(), scores, validation)
        self.job.log(len(self.history), figures)
        self.history.append(figures)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"history": self.history, "selection": vars(self.selection)}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.selection = checkpoint["history"], Selection(**checkpoint["selection"])
        # The run's curves were lost with the process that drew them.
        for epoch, figures in enumerate(self.history):
            self.job.log(epoch, figures)

    def _item_losses(self, features: Tensor, frames: Tensor, targets: Tensor) -> Tensor:
        smoothing = self.model.recipe.label_smoothing
        if self.model.pooling != "answers":
            return cross_entropy(self.model(features, frames), targets, reduction="none", label_smoothing=smoothing)
        scores, steps, states = self.model.step_scores(features, frames, self._states)
        self._states = [(outputs.detach(), cells.detach()) for outputs, cells in states]
        each_step = targets[:, None].expand(scores.shape[:2])
        losses = cross_entropy(scores.transpose(1, 2), each_step, reduction="none", label_smoothing=smoothing)
        return (losses * valid(steps, losses.shape[1])).sum(1) / steps.clamp(min=1)


@dataclass
class _NextEpoch:
    """Counts epochs by the module's history, since Lightning's own count lags while it restores a checkpoint."""

    module: DescentModule

    def __iter__(self) -> Iterator[Batch]:
        return self.module.epochs.batches(len(self.module.history), pinned=self.module.device.type == "cuda")


def rate_factor(progress: float) -> float:
    return min(1, 0.1 + 0.9 * progress / WARM_UP) * (1 + math.cos(math.pi * progress)) / 2
