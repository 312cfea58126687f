"""A recurrent network that learns by gradient descent."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from emotion.errors import require
from emotion.models.base import MODELS, Encoder, Model, Task
from emotion.models.checks import require_range
from emotion.models.lstm_layers import PaperCells, StandardCells, State, stack_frames
from emotion.models.lstm_recipe import Recipe
from emotion.ragged import mean_and_deviation, mean_over_time, reverse, valid

#: Keeps the deviation of a constant sequence, or of a single step, differentiable.
VARIANCE_FLOOR = 1e-4


@MODELS.register("lstm")
class LSTM(Model):
    """Stacked frames, a projection, LSTM layers, pooling over time and a linear output."""

    def __init__(
        self,
        task: Task,
        *,
        step: float = 0.03,
        projection: int = 64,
        layers: int = 1,
        units: int = 64,
        bidirectional: bool = True,
        pooling: Literal["mean_deviation", "mean", "last", "answers"] = "mean_deviation",
        cell: Literal["standard", "paper"] = "standard",
        gate_gain: float = 3.0,
        gate_bias_step: float = 0.5,
        learning_rate: float = 0.003,
        weight_decay: float = 0.01,
        batch_size: int = 32,
        priors: Literal["equal", "observed"] = "equal",
        label_smoothing: float = 0.1,
        dropout: float = 0.2,
        truncation: int | None = None,
        crop: float | None = 1.5,
        offset_noise: float = 0.2,
        scale_noise: float = 0.1,
        column_dropout: float = 0.1,
    ) -> None:
        super().__init__()
        require_range("step", step, 0, 1)
        require_range("projection", projection, 0, 4096)
        require_range("layers", layers, 1, 8)
        require_range("units", units, 1, 4096)
        require_range("gate_gain", gate_gain, 0)
        require_range("dropout", dropout, 0, 0.9)
        if crop is not None:
            require_range("crop", crop, task.hop, 3600)
        if truncation is not None:
            require_range("truncation", truncation, 1)
            one_pass = pooling == "answers" and not bidirectional
            require(one_pass, "model.truncation needs model.pooling=answers and model.bidirectional=false.")
        self.stacking = max(1, round(step / task.hop))
        self.pooling = pooling
        self.recipe = Recipe(
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            batch_size=batch_size,
            priors=priors,
            label_smoothing=label_smoothing,
            crop=None if crop is None else round(crop / task.hop),
            truncation=None if truncation is None else truncation * self.stacking,
            offset_noise=offset_noise,
            scale_noise=scale_noise,
            column_dropout=column_dropout,
        )

        self.encoder = Encoder()
        stacked, outputs = self.stacking * task.width, units * (2 if bidirectional else 1)
        self.projection = nn.Sequential(nn.Linear(stacked, projection), nn.ReLU()) if projection else nn.Identity()
        cells = partial(PaperCells, gate_gain=gate_gain, bias_step=gate_bias_step) if cell == "paper" else StandardCells
        widths = [projection or stacked] + [outputs] * (layers - 1)
        self.forwards = nn.ModuleList(cells(width, units) for width in widths)
        self.backwards = nn.ModuleList(cells(width, units) for width in widths if bidirectional)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(outputs * (2 if pooling == "mean_deviation" else 1), task.classes)

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        if self.pooling == "answers":
            scores, steps, _ = self.step_scores(features, frames)
            inside = valid(steps, scores.shape[1])[..., None]
            return torch.where(inside, scores.log_softmax(2), -torch.inf).logsumexp(1)
        outputs, steps, _ = self._read(features, frames)
        return self.output(self.dropout(self._pool(outputs, steps)))

    def step_scores(
        self, features: Tensor, frames: Tensor, earlier: Sequence[State] = ()
    ) -> tuple[Tensor, Tensor, list[State]]:
        """Scores [batch, time, classes], each item's steps, and the states that the frames after these go on from."""
        outputs, steps, states = self._read(features, frames, earlier)
        return self.output(self.dropout(outputs)), steps, states

    def _read(
        self, features: Tensor, frames: Tensor, earlier: Sequence[State] = ()
    ) -> tuple[Tensor, Tensor, list[State]]:
        stacked, steps = stack_frames(features, frames, self.stacking)
        sequences, states = self.projection(stacked), []
        for layer, cells in enumerate(self.forwards):
            outputs, state = cells(sequences, earlier[layer] if earlier else None)
            if self.backwards:
                backward, _ = self.backwards[layer](reverse(sequences, steps))
                outputs = torch.cat([outputs, reverse(backward, steps)], dim=2)
            sequences = outputs
            states.append(state)
        return sequences, steps, states

    def _pool(self, outputs: Tensor, steps: Tensor) -> Tensor:
        # Under mixed precision, sums over time would lose too much.
        outputs = outputs.to(self.output.weight.dtype)
        if self.pooling == "mean_deviation":
            return mean_and_deviation(outputs, steps, VARIANCE_FLOOR)
        if self.pooling == "mean":
            return mean_over_time(outputs, steps)
        last = reverse(outputs, steps)[:, 0]
        if not self.backwards:
            return last
        # The backward direction ends at the first step.
        return torch.cat([last.chunk(2, dim=1)[0], outputs[:, 0].chunk(2, dim=1)[1]], dim=1)
