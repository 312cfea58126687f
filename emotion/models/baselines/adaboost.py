"""The AdaBoost baseline, over the perceptrons of the MLP baseline."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from emotion.errors import require_range
from emotion.models.base import MODELS, Priors, Task
from emotion.models.baselines.frames import FrameClassifier
from emotion.models.baselines.mlp import Perceptron
from emotion.models.size import require_weights

#: Keeps the weight of a faultless member finite.
LEAST_ERROR = 1e-6


@MODELS.register("adaboost")
class AdaBoost(FrameClassifier):
    """Multi-class AdaBoost (SAMME). A frame's scores are the classes' shares of the members' weighted votes.

    Each member learns from frames drawn by their weights. With a weighted error ε among K classes, its weight is
    α = ln((1 − ε)/ε) + ln(K − 1), or 0 if it is no better than chance. The frames that it got wrong gain the factor eᵅ.
    """

    #: Each member's weight α. Model files store it under this name.
    says: Tensor

    def __init__(
        self,
        task: Task,
        *,
        rounds: int = 10,
        units: int = 14,
        epochs: int = 500,
        learning_rate: float = 0.3,
        momentum: float = 0.2,
        batch_size: int = 128,
        frames: int = 8_000,
        priors: Priors = "equal",
    ) -> None:
        super().__init__(task, frames, priors)
        require_range("model.rounds", rounds, 1, 1000)
        require_weights(rounds * (units + 1) * (task.width + task.classes), f"{rounds} perceptrons of {units} units")
        self.members = nn.ModuleList(
            Perceptron(task, units, epochs, learning_rate, momentum, batch_size) for _ in range(rounds)
        )
        self.register_buffer("says", torch.zeros(rounds))

    def learn(self, frames: Tensor, targets: Tensor, generator: torch.Generator) -> Iterator[dict[str, float]]:
        rivals = max(int(self.seen.sum()) - 1, 1)
        weights = torch.full((len(frames),), 1 / len(frames), dtype=torch.float64)
        drawn = torch.arange(len(frames))
        self.says.zero_()
        for index, member in enumerate(self.members):
            assert isinstance(member, Perceptron)
            member.initialise(generator)
            *_, loss = member.fit(frames[drawn], self.votes(targets[drawn]), generator)
            wrong = (member(frames).argmax(1) != targets).cpu()
            error = float(weights[wrong].sum())
            alpha = math.log(max(rivals * (1 - error) / max(error, LEAST_ERROR), 1))
            self.says[index] = alpha
            yield {"loss": float(loss), "weighted_error": error}
            if error == 0:
                return
            weights[wrong] *= math.exp(alpha)
            weights /= weights.sum()
            drawn = weights.multinomial(len(frames), replacement=True, generator=generator)

    def score(self, frames: Tensor) -> Tensor:
        votes = torch.stack([self.votes(member(frames).argmax(1)) for member in self.members], dim=2)
        return votes @ (self.says / self.says.sum().clamp(min=LEAST_ERROR))
