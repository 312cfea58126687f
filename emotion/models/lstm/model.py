"""A recurrent network that learns by gradient descent."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from emotion.errors import require, require_range
from emotion.models.base import MODELS, Model, Priors, Task
from emotion.models.lstm.layers import PaperCells, StandardCells, Standardise, State, average_frames, stack_frames
from emotion.models.lstm.pooling import moments
from emotion.models.recipe import Recipe
from emotion.models.size import require_weights
from emotion.ragged import mean_over_time, reverse, valid

#: Plain copies at these speeds gain it several points.
SPEEDS = (0.9, 1.1)


class LayerOutputs(NamedTuple):
    """What the layers made of a batch."""

    #: The averaged frames and their projection, each with its lengths.
    inputs: list[tuple[Tensor, Tensor]]
    outputs: Tensor
    steps: Tensor
    states: list[State]


@MODELS.register("lstm")
class LSTM(Model):
    """Averaged and stacked frames, a projection, LSTM layers, pooling over time, and a linear output.

    `conf/model/lstm.yaml` says what each setting means.
    """

    exportable = True

    def __init__(
        self,
        task: Task,
        *,
        averaging: float = 0.02,
        stacking: int = 2,
        projection: int = 256,
        layers: int = 1,
        units: int = 64,
        bidirectional: bool = False,
        pooling: Literal["mean_deviation", "mean", "last", "answers"] = "mean_deviation",
        pool_inputs: bool = True,
        cell: Literal["standard", "paper"] = "standard",
        gate_gain: float = 3.0,
        gate_bias_step: float = 0.5,
        learning_rate: float = 0.005,
        weight_decay: float = 0.01,
        batch_size: int = 32,
        priors: Priors = "equal",
        label_smoothing: float = 0.1,
        dropout: float = 0.5,
        truncation: int | None = None,
        crop: float | None = 2.5,
        voice_noise: float = 1.0,
        offset_noise: float = 0.1,
        scale_noise: float = 0.1,
    ) -> None:
        super().__init__()
        require_range("model.averaging", averaging, 0, 1000 * task.hop)
        require_range("model.stacking", stacking, 1, 100)
        require_range("model.projection", projection, 0)
        require_range("model.layers", layers, 1, 16)
        require_range("model.units", units, 1)
        require_range("model.gate_gain", gate_gain, 0, 100)
        require_range("model.gate_bias_step", gate_bias_step, 0, 100)
        require_range("model.dropout", dropout, 0, 0.9)
        if crop is not None:
            require_range("model.crop", crop, 0.001, 1e6)
        if truncation is not None:
            require_range("model.truncation", truncation, 1, 1_000_000)
            one_pass = pooling == "answers" and not bidirectional
            require(one_pass, "model.truncation needs model.pooling=answers and model.bidirectional=false.")
        self.averaged_frames, self.stacking = max(1, round(averaging / task.hop)), stacking
        self.pooling, self.pool_inputs = pooling, pool_inputs
        self.idle_settings = ("gate_gain", "gate_bias_step") * (cell != "paper") + ("pool_inputs",) * (
            pooling == "answers"
        )
        self.recipe = Recipe(
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            batch_size=batch_size,
            priors=priors,
            label_smoothing=label_smoothing,
            crop=None if crop is None else max(1, round(crop / task.hop)),
            truncation=None if truncation is None else truncation * stacking * self.averaged_frames,
            voice_noise=voice_noise,
            offset_noise=offset_noise,
            scale_noise=scale_noise,
            speeds=SPEEDS,
        )

        stacked, outputs = stacking * task.width, units * (2 if bidirectional else 1)
        widths = [projection or stacked] + [outputs] * (layers - 1)
        weights = stacked * projection + sum(4 * outputs * (width + units) for width in widths)
        require_weights(weights, "That LSTM")
        cells = partial(PaperCells, gate_gain=gate_gain, bias_step=gate_bias_step) if cell == "paper" else StandardCells
        self.projection = nn.Sequential(nn.Linear(stacked, projection), nn.ReLU()) if projection else None
        self.forwards = nn.ModuleList(cells(width, units) for width in widths)
        self.backwards = nn.ModuleList(cells(width, units) for width in widths if bidirectional)
        self.dropout = nn.Dropout(dropout)
        if pooling != "answers":
            outputs *= 2 if pooling == "mean_deviation" else 1
            outputs += 2 * (task.width + projection) if pool_inputs else 0
            self.standardise = Standardise(outputs, affine=False)
        require_weights(outputs * task.classes, "The output layer of that LSTM")
        self.output = nn.Linear(outputs, task.classes)
        nn.init.zeros_(self.output.weight)

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        if self.pooling == "answers":
            scores, steps, _ = self.step_scores(features, frames)
            inside = valid(steps, scores.shape[1])[..., None]
            return torch.where(inside, scores.log_softmax(2), -torch.inf).logsumexp(1)
        result = self._run_layers(features, frames)
        # Under mixed precision, sums over time would lose too much.
        pooled = [self._pool(result.outputs.to(features.dtype), result.steps)]
        if self.pool_inputs:
            pooled += [moments(inputs.to(features.dtype), lengths) for inputs, lengths in result.inputs]
        return self.output(self.dropout(self.standardise(torch.cat(pooled, dim=1))))

    def step_scores(
        self, features: Tensor, frames: Tensor, earlier: Sequence[State] = ()
    ) -> tuple[Tensor, Tensor, list[State]]:
        if self.pooling != "answers":
            return super().step_scores(features, frames)
        result = self._run_layers(features, frames, earlier)
        states = [(outputs.detach(), cells.detach()) for outputs, cells in result.states]
        return self.output(self.dropout(result.outputs)), result.steps, states

    def _run_layers(self, features: Tensor, frames: Tensor, earlier: Sequence[State] = ()) -> LayerOutputs:
        inputs = [average_frames(features, frames, self.averaged_frames)]
        sequences, steps = stack_frames(*inputs[0], self.stacking)
        if self.projection:
            sequences = self.projection(sequences)
            inputs.append((sequences, steps))
        states = []
        for layer, cells in enumerate(self.forwards):
            outputs, state = cells(sequences, earlier[layer] if earlier else None)
            if self.backwards:
                backward, _ = self.backwards[layer](reverse(sequences, steps))
                outputs = torch.cat([outputs, reverse(backward, steps)], dim=2)
            sequences = outputs
            states.append(state)
        return LayerOutputs(inputs, sequences, steps, states)

    def _pool(self, outputs: Tensor, steps: Tensor) -> Tensor:
        if self.pooling == "mean_deviation":
            return moments(outputs, steps)
        if self.pooling == "mean":
            return mean_over_time(outputs, steps)
        last = reverse(outputs, steps)[:, 0]
        if not self.backwards:
            return last
        # The backward direction ends at the first step.
        return torch.cat([last.chunk(2, dim=1)[0], outputs[:, 0].chunk(2, dim=1)[1]], dim=1)
