"""The batches of gradient training. An epoch depends on nothing but the seed and its own number."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotion.data.background import read_ahead
from emotion.models.base import Examples
from emotion.models.lstm_recipe import Recipe
from emotion.training.lstm.portions import Portion

#: The most batches of whole sequences that are sorted together, so that little of each is padding.
SORTED_TOGETHER = 32
#: Batches that wait, pinned, for a GPU.
PREFETCHED = 4


class Batch(NamedTuple):
    features: Tensor
    frames: Tensor
    targets: Tensor
    #: Each item's weight, divided by that of the whole batch.
    shares: Tensor
    #: The part of the epoch that lies before this batch.
    progress: float
    #: Whether these frames follow those of the batch before, as in truncated back-propagation.
    continues: bool
    portion: Portion


class Draw(NamedTuple):
    """A batch that has not been read yet: a stretch of each of some sequences."""

    sequences: np.ndarray
    starts: np.ndarray
    frames: np.ndarray
    progress: float


class Epochs:
    """An epoch shows each utterance once: a random crop of one of its parts or copies, the longer ones more often."""

    def __init__(self, examples: Examples, recipe: Recipe, seed: int) -> None:
        self.examples = examples
        self.recipe = recipe
        self.seed = seed
        self._width = examples.sequences[0].shape[1]
        self._weights = class_weights(examples, recipe.priors)[examples.targets]

    def batches(self, epoch: int, pinned: bool = False) -> Iterator[Batch]:
        draws = self._draws(np.random.default_rng([self.seed, epoch]))
        if pinned:
            reads = read_ahead(lambda draw: [*map(_pinned, self._read(draw))], draws, PREFETCHED)
        else:
            reads = map(self._read, draws)
        for batches in reads:
            yield from batches

    def _draws(self, random: np.random.Generator) -> list[Draw]:
        lengths, owners = self.examples.lengths.numpy(), self.examples.owners.numpy()
        # Of exponential waiting times, each is the shortest with a probability in proportion to its rate.
        arrivals = np.argsort(random.exponential(1 / lengths))
        chosen = random.permutation(arrivals[np.unique(owners[arrivals], return_index=True)[1]])
        frames = np.minimum(lengths, self.recipe.crop or lengths)
        starts = random.integers(lengths - frames + 1)
        groups = np.array_split(chosen, -(-len(chosen) // self.recipe.batch_size))
        # Crops need little padding as they are, and batches of mixed lengths are the fairer samples to standardise by.
        if not self.recipe.crop:
            groups = _regrouped_by_length(groups, frames)
        shuffled = [groups[index] for index in random.permutation(len(groups))]
        return [Draw(group, starts[group], frames[group], place / len(groups)) for place, group in enumerate(shuffled)]

    def _read(self, draw: Draw) -> list[Batch]:
        """This rank's portion of one batch or, with truncation, its successive pieces."""
        portion = Portion.of(len(draw.sequences))
        sequences, starts, lengths = (column[portion.rows].copy() for column in draw[:3])
        features = np.zeros((len(sequences), draw.frames.max(), self._width), np.float32)
        for row, index, start, length in zip(features, sequences, starts, lengths, strict=True):
            row[:length] = self.examples.sequences[index].numpy()[start : start + length]
        shares = portion.weight * self._weights[sequences] / self._weights[draw.sequences].sum()
        targets, frames = self.examples.targets[sequences], torch.from_numpy(lengths)
        size = self.recipe.truncation or features.shape[1]
        return [
            Batch(piece, (frames - number * size).clamp(0, size), targets, shares, draw.progress, number > 0, portion)
            for number, piece in enumerate(torch.from_numpy(features).split(size, dim=1))
        ]


def class_weights(examples: Examples, priors: str) -> Tensor:
    """With equal priors, the weights under which each class's utterances add up to the same."""
    targets = examples.targets[np.unique(examples.owners.numpy(), return_index=True)[1]]
    counts = torch.bincount(targets).clamp(min=1)
    return 1 / counts if priors == "equal" else torch.ones(len(counts))


def _regrouped_by_length(groups: list[np.ndarray], lengths: np.ndarray) -> list[np.ndarray]:
    regrouped, pools = [], -(-len(groups) // SORTED_TOGETHER)
    for first in range(pools):
        pooled = groups[first::pools]
        pool = np.concatenate(pooled)
        regrouped += np.array_split(pool[np.argsort(lengths[pool], kind="stable")], len(pooled))
    return regrouped


def _pinned(batch: Batch) -> Batch:
    return Batch._make(field.contiguous().pin_memory() if isinstance(field, Tensor) else field for field in batch)
