"""What the baselines share: they learn from a sample of single frames, and average their scores over an utterance."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from emotion.errors import require, require_range
from emotion.kernels.precision import without_autocast
from emotion.models.base import ABSENT, Examples, Priors, SelfFittingModel, Task
from emotion.ragged import mean_over_time, valid

#: Frames scored at once. The table of their distances to the stored frames should fit a CPU's cache, and fill a GPU.
CPU_CHUNK, GPU_CHUNK = 32, 2048
#: Added to a mean score, so that a class without a single vote keeps a moderate logarithm.
LEAST_SCORE = 1e-4


class FrameClassifier(SelfFittingModel):
    """`forward` is the logarithm of the frames' mean score."""

    #: The buffers whose number of rows depends on the training data.
    growing: tuple[str, ...] = ()
    seen: Tensor

    def __init__(self, task: Task, frames: int, priors: Priors) -> None:
        super().__init__()
        require_range("model.frames", frames, task.classes)
        self.task = task
        self.sample_size = frames
        self.balanced = priors == "equal"
        self.register_buffer("seen", torch.ones(task.classes, dtype=torch.bool))

    def score(self, frames: Tensor) -> Tensor:
        """[frames, width] -> [frames, classes], each from 0 to 1."""
        raise NotImplementedError

    def learn(self, frames: Tensor, targets: Tensor, generator: torch.Generator) -> Iterator[dict[str, float]]:
        """Fit to frames [frames, width] on the model's device, yielding metrics after each epoch."""
        raise NotImplementedError

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        with without_autocast(features.device):
            inside = valid(frames, features.shape[1])
            scores = features.new_zeros(*inside.shape, self.task.classes)
            chunks = features[inside].split(CPU_CHUNK if features.is_cpu else GPU_CHUNK)
            scores[inside] = torch.cat([self.score(chunk) for chunk in chunks])
        return torch.where(self.seen, (mean_over_time(scores, frames) + LEAST_SCORE).log(), ABSENT)

    def fit(self, examples: Examples) -> Iterator[dict[str, float]]:
        generator = torch.Generator().manual_seed(self.task.seed)
        frames, targets = sample_frames(examples, self.sample_size, self.balanced, generator)
        require(frames.isfinite().all(), "The features hold values that are infinite or not a number.")
        self.seen.copy_(targets.bincount(minlength=self.task.classes) > 0)
        device = self.seen.device
        epochs = self.learn(frames.to(device), targets.to(device), generator)
        while True:
            # Not around the `yield`, where it would stay in force for the caller's code.
            with without_autocast(device):
                metrics = next(epochs, None)
            if metrics is None:
                return
            yield metrics

    def votes(self, winners: Tensor) -> Tensor:
        """[frames] -> [frames, classes], 1 for each frame's class and 0 for the others."""
        return (winners[:, None] == torch.arange(self.task.classes, device=winners.device)).float()

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        """Give the growing buffers their saved number of rows, since PyTorch loads only equal shapes."""
        for name in self.growing:
            if prefix + name in state_dict:
                buffer = self.get_buffer(name)
                setattr(self, name, buffer.new_empty(len(state_dict[prefix + name]), *buffer.shape[1:]))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def sample_frames(examples: Examples, most: int, balanced: bool, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """At most so many frames, drawn at random, and their classes. It holds one sequence at a time.

    A balanced sample has equally many of each class, and repeats the frames of a class that has too few.
    """
    targets = examples.targets.repeat_interleave(examples.lengths)
    shuffled = torch.randperm(len(targets), generator=generator)
    if balanced:
        groups = [shuffled[targets[shuffled] == target] for target in targets.unique()]
        quota = min(most // len(groups), max(map(len, groups)))
        shuffled = torch.cat([group[torch.arange(quota) % len(group)] for group in groups])
    chosen = shuffled[:most].sort().values

    ends = examples.lengths.cumsum(0)
    starts = (ends - examples.lengths).tolist()
    by_sequence = chosen.tensor_split(torch.searchsorted(chosen, ends[:-1]))
    frames = [examples.sequences[index][own - starts[index]] for index, own in enumerate(by_sequence) if len(own)]
    return torch.cat(frames).float(), targets[chosen]
