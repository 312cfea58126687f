"""The multilayer perceptron baseline."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from emotion.errors import require, require_range
from emotion.models.base import MODELS, Priors, Task
from emotion.models.baselines.frames import FrameClassifier
from emotion.models.size import require_weights


class Perceptron(nn.Module):
    """One hidden layer, with sigmoids there and at the outputs, trained on ½·Σ(output − wanted)² with momentum."""

    #: Each is [inputs + 1, units], with the biases in the last row.
    hidden: Tensor
    output: Tensor

    def __init__(
        self, task: Task, units: int, epochs: int, learning_rate: float, momentum: float, batch_size: int
    ) -> None:
        super().__init__()
        require_range("model.units", units, 1, 10_000)
        require_range("model.epochs", epochs, 1)
        require_range("model.learning_rate", learning_rate, 0)
        require_range("model.momentum", momentum, 0, 1)
        require_range("model.batch_size", batch_size, 1)
        require_weights((units + 1) * (task.width + task.classes), f"A perceptron of {units} units")
        self.epochs, self.learning_rate, self.momentum, self.batch_size = epochs, learning_rate, momentum, batch_size
        self.register_buffer("hidden", torch.zeros(task.width + 1, units))
        self.register_buffer("output", torch.zeros(units + 1, task.classes))

    def forward(self, frames: Tensor) -> Tensor:
        for layer in (self.hidden, self.output):
            frames = torch.addmm(layer[-1], frames, layer[:-1]).sigmoid()
        return frames

    def initialise(self, generator: torch.Generator) -> None:
        for layer in (self.hidden, self.output):
            layer.copy_((2 * torch.rand(layer.shape, generator=generator) - 1) / len(layer) ** 0.5)

    def fit(self, frames: Tensor, wanted: Tensor, generator: torch.Generator) -> Iterator[Tensor]:
        """Yield each epoch's mean loss.

        Back-propagation is written out, because autograd's overhead would be most of the time for so small a network.
        """
        order = torch.randperm(len(frames), generator=generator).to(frames.device)
        inputs = nn.functional.pad(frames[order], (0, 1), value=1.0)
        batches = [
            (some.T.contiguous(), goals.T.contiguous())
            for some, goals in zip(inputs.split(self.batch_size), wanted[order].split(self.batch_size), strict=True)
        ]
        hidden, output, output_bias = self.hidden.T, self.output[:-1].T, self.output[-1:].T
        hidden_step, output_step, bias_step = (torch.zeros_like(weights) for weights in (hidden, output, output_bias))
        for _ in range(self.epochs):
            errors = []
            for index in torch.randperm(len(batches), generator=generator).tolist():
                some, goals = batches[index]
                rate = -self.learning_rate / some.shape[1]
                states = (hidden @ some).sigmoid_()
                outputs = torch.addmm(output_bias, output, states).sigmoid_()
                errors.append(outputs - goals)
                output_deltas = torch.ops.aten.sigmoid_backward(errors[-1], outputs)
                hidden_deltas = torch.ops.aten.sigmoid_backward(output.T @ output_deltas, states)
                hidden += hidden_step.addmm_(hidden_deltas, some.T, beta=self.momentum, alpha=rate)
                output += output_step.addmm_(output_deltas, states.T, beta=self.momentum, alpha=rate)
                output_bias += bias_step.addmm_(output_deltas, some[-1:].T, beta=self.momentum, alpha=rate)
            yield torch.cat(errors, dim=1).square().sum() / (2 * len(frames))
        require(self.hidden.isfinite().all(), "The perceptron diverged. Lower model.learning_rate.")


@MODELS.register("mlp")
class MLP(FrameClassifier):
    """A frame's scores are the perceptron's outputs."""

    def __init__(
        self,
        task: Task,
        *,
        units: int = 14,
        epochs: int = 500,
        learning_rate: float = 0.3,
        momentum: float = 0.2,
        batch_size: int = 128,
        frames: int = 15_000,
        priors: Priors = "equal",
    ) -> None:
        super().__init__(task, frames, priors)
        self.perceptron = Perceptron(task, units, epochs, learning_rate, momentum, batch_size)

    def learn(self, frames: Tensor, targets: Tensor, generator: torch.Generator) -> Iterator[dict[str, float]]:
        self.perceptron.initialise(generator)
        for loss in self.perceptron.fit(frames, self.votes(targets), generator):
            yield {"loss": float(loss)}

    def score(self, frames: Tensor) -> Tensor:
        return self.perceptron(frames)
