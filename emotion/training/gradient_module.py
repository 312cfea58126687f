"""The LightningModule that trains a pipeline by gradients: the LSTM, a network of your own, or a pretrained encoder."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from emotion.errors import require
from emotion.models.base import EmbeddingModel
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import valid
from emotion.training.datamodule import SpeechDataModule
from emotion.training.feature_noise import MOST_VOICES, FeatureNoise
from emotion.training.module import PipelineModule
from emotion.training.samplers import Batch
from emotion.training.scoring import mean_frames
from emotion.training.self_fitting import solve_head

#: The part of the schedule over which the learning rate rises.
WARM_UP = 0.1
#: Adam moves every weight about equally far, so a layer with more inputs than this gets a lower rate in proportion.
WIDE_LAYER = 512
#: The most sequences on which a head is solved before fine-tuning.
STARTING_SAMPLE = 3000


class GradientModule(PipelineModule):
    """Minimises the target's loss, and logs it as `train/loss`.

    `optimizer` takes the parameter groups, and is by default AdamW as the model's recipe sets it. The front end's
    weights, if any learn, get `frontend_learning_rate`. `scheduler` takes the optimiser and is stepped every epoch.
    By default the rate rises and then falls along a cosine, over `schedule_epochs` or the Trainer's whole fit.
    A `learning_rate`, such as the one that Lightning's Tuner finds, replaces the optimiser's.
    """

    def __init__(
        self,
        pipeline: Pipeline | dict[str, Any],
        optimizer: Callable[..., Optimizer] | None = None,
        scheduler: Callable[[Optimizer], LRScheduler] | None = None,
        frontend_learning_rate: float = 5e-5,
        schedule_epochs: int | None = None,
        learning_rate: float | None = None,
    ) -> None:
        super().__init__(
            pipeline,
            frontend_learning_rate=frontend_learning_rate,
            schedule_epochs=schedule_epochs,
            learning_rate=learning_rate,
        )
        require(self.pipeline.learns_by_gradients, "This pipeline takes no gradient steps. Give it to a MixtureModule.")
        self.optimizer, self.scheduler, self.recipe = optimizer, scheduler, self.pipeline.model.recipe
        if isinstance(self.pipeline.model, EmbeddingModel):
            self.pipeline.model.requires_grad_()

    @property
    def selection_score(self) -> str:
        """The logged score by which an epoch is chosen."""
        return f"validation/{self.pipeline.target.score_name}"

    def configure_optimizers(self) -> Any:
        recipe, factory = self.recipe, self.optimizer
        factory = factory or partial(AdamW, lr=recipe.learning_rate, weight_decay=recipe.weight_decay)
        if isinstance(factory, partial) and factory.func is AdamW:
            # Lightning cannot clip the gradients of a fused optimiser under mixed precision.
            factory = partial(factory, fused=factory.keywords.get("fused", not self.trainer.gradient_clip_val))
        by_scale = defaultdict(list)
        for weights in (each for each in self.pipeline.model.parameters() if each.requires_grad):
            by_scale[min(1, WIDE_LAYER / weights.shape[1]) if weights.ndim == 2 else 1].append(weights)
        groups: list[dict[str, Any]] = [{"params": group, "scale": scale} for scale, group in by_scale.items()]
        if tuned := [weights for weights in self.pipeline.frontend.parameters() if weights.requires_grad]:
            groups.append({"params": tuned, "lr": self.hparams["frontend_learning_rate"], "name": "frontend"})
        optimizer = factory(groups)
        for group in optimizer.param_groups:
            if "scale" in group:
                group["lr"] = group.pop("scale") * (self.hparams["learning_rate"] or group["lr"])
        if self.scheduler:
            schedule = {"scheduler": self.scheduler(optimizer), "monitor": "validation/loss", "strict": False}
            return {"optimizer": optimizer, "lr_scheduler": schedule}
        steps = self.trainer.estimated_stepping_batches
        if epochs := self.hparams["schedule_epochs"]:
            steps *= epochs / (self.trainer.max_epochs or epochs)
        cosine = LambdaLR(optimizer, lambda step: rate_factor(step / steps) if 0 < steps < math.inf else 1)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cosine, "interval": "step"}}

    def on_train_start(self) -> None:
        pipeline, examples, recipe = self.pipeline, self.training_examples, self.recipe
        super().on_train_start()
        if not self.history:
            solve_head(pipeline, examples.sample(STARTING_SAMPLE), self.device)
        # A logger starts afresh with a resumed fit.
        for epoch, metrics in enumerate(self.history, 1):
            for logger in self.loggers:
                logger.log_metrics(metrics, epoch * int(self.trainer.num_training_batches) - 1)
        self._noise = None
        if recipe.voice_noise or recipe.offset_noise or recipe.scale_noise:
            some = examples.sample(MOST_VOICES)
            means = mean_frames(pipeline, some, self.device, owners=torch.arange(len(some.rows)))
            self._noise = FeatureNoise(means, pipeline.target.design(some.targets), recipe, self.device)

    def training_step(self, batch: Batch) -> Tensor:
        encoded, steps = self.pipeline.after_prefix(batch.sequences, batch.lengths)
        if not batch.continues:
            self._states: list[Any] = []
            self._drawn_noise = self._noise.draw(len(encoded)) if self._noise else None
        encoded = self._drawn_noise(encoded) if self._drawn_noise else encoded
        scores, steps, self._states = self.pipeline.model.step_scores(encoded, steps, self._states)
        scores = scores / self.pipeline.temperature
        losses, weights = self.pipeline.target.losses(scores, batch.targets, batch.shares, self.recipe)
        losses = (losses * valid(steps, losses.shape[1])).sum(1) / steps.clamp(min=1)
        loss = (losses * weights).sum() / weights.sum()
        self.log("train/loss", loss, on_step=False, on_epoch=True, prog_bar=True, batch_size=1, sync_dist=True)
        return loss

    def save(self, path: str | Path, datamodule: SpeechDataModule) -> None:
        datamodule.setup("validate")
        assert datamodule.fold
        solve_head(self.pipeline, datamodule.corpus.examples(datamodule.fold.training), self.device)
        super().save(path, datamodule)

    def on_train_epoch_end(self) -> None:
        logged, curves = self.trainer.callback_metrics, ("train/loss", "validation/loss", self.selection_score)
        self.history.append({name: float(logged[name]) for name in curves if name in logged})
        require(
            math.isfinite(logged.get("train/loss", 0)), "Training diverged. Lower the learning rate (optimizer.lr)."
        )


def rate_factor(progress: float) -> float:
    return min(1, 0.1 + 0.9 * progress / WARM_UP) * (1 + math.cos(math.pi * min(progress, 1))) / 2
