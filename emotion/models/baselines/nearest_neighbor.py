"""The nearest-neighbour baseline."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotion.models.base import ABSENT, MODELS, Priors, Task
from emotion.models.baselines.frames import FrameClassifier
from emotion.models.size import require_weights


@MODELS.register("nearest_neighbor")
class NearestNeighbor(FrameClassifier):
    """Each frame votes for the class of the stored frame that is nearest in Euclidean distance."""

    growing = ("stored",)
    #: Equally many rows for each class in turn. A row is a frame y and then −|y|²/2.
    stored: Tensor

    def __init__(self, task: Task, *, frames: int = 30_000, priors: Priors = "equal") -> None:
        super().__init__(task, frames, priors)
        require_weights(task.classes * (task.width + 1), "The stored frames")
        self.register_buffer("stored", torch.zeros(task.classes, task.width + 1))

    def learn(self, frames: Tensor, targets: Tensor, generator: torch.Generator) -> Iterator[dict[str, float]]:
        rows = torch.cat([frames, -frames.square().sum(1, keepdim=True) / 2], dim=1)
        groups = [rows[targets == target] for target in range(self.task.classes)]
        # Filled out to one size, the classes are searched by a vectorised maximum, which is far faster than an argmax.
        out_of_reach = pad(rows.new_zeros(1, self.task.width), (0, 1), value=ABSENT)
        size = max(map(len, groups))
        self.stored = torch.cat([part for own in groups for part in (own, out_of_reach.expand(size - len(own), -1))])
        yield {"stored_frames": len(frames)}

    def score(self, frames: Tensor) -> Tensor:
        # The nearest y has the largest x·y − |y|²/2.
        nearness = pad(frames, (0, 1), value=1.0) @ self.stored.T
        return self.votes(nearness.unflatten(1, (self.task.classes, -1)).amax(2).argmax(1))
