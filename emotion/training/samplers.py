"""Batch samplers, and the dataset that reads their batches from the cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from emotion.data.batching import similar_lengths
from emotion.models.recipe import Recipe
from emotion.training.examples import StoredExamples

#: The most batches of whole sequences that are sorted together, so that little of each is padding.
SORTED_TOGETHER = 32
#: The size of a batch that takes no gradient step.
NUMBERS_PER_BATCH = 2_000_000


class Draw(NamedTuple):
    """A batch that has not been read yet: `steps` frames of each of some sequences, from `starts` on."""

    indices: np.ndarray
    starts: np.ndarray | int
    steps: np.ndarray
    continues: bool = False


class Batch(NamedTuple):
    #: [batch, time, width]: the output of the pipeline's frozen prefix.
    sequences: Tensor
    lengths: Tensor
    targets: Tensor
    #: Each item's place among the examples, and its row of their table.
    indices: Tensor
    rows: np.ndarray
    #: Whether these frames follow those of the batch before, as in truncated back-propagation.
    continues: bool
    #: The shares of the raters' votes, where they disagree.
    shares: Tensor | None


@dataclass
class Batches(Dataset[Batch]):
    examples: StoredExamples
    sampler: "BatchSampler"

    def __len__(self) -> int:
        return len(self.sampler)

    def __getitem__(self, index: Draw | int) -> Batch:
        """Read a batch. For `overfit_batches`, Lightning asks by number."""
        draw = index if isinstance(index, Draw) else next(islice(self.sampler, index, None))
        rows, indices = self.examples.rows[draw.indices], torch.tensor(draw.indices)
        rows["start"] += draw.starts
        rows["steps"] = draw.steps
        examples, lengths = self.examples, torch.tensor(draw.steps)
        targets, shares = examples.targets[indices], None if examples.shares is None else examples.shares[indices]
        return Batch(examples.sequences.read(rows), lengths, targets, indices, rows, draw.continues, shares)


class BatchSampler(DistributedSampler[Draw]):
    """The base of the batch samplers. Lightning leaves a `DistributedSampler` in place, and tells it the epoch."""

    def __init__(self, examples: StoredExamples, ranks: int = 1, rank: int = 0, seed: int = 0) -> None:
        super().__init__(examples.sequences, ranks, rank, seed=seed)  # type: ignore[arg-type]
        self.examples = examples

    def loader(self, **options: Any) -> DataLoader[Batch]:
        # With a generator of its own, starting an epoch leaves the global random state alone.
        return DataLoader(
            Batches(self.examples, self),
            None,
            sampler=self,
            collate_fn=_as_it_is,
            generator=torch.Generator(),
            **options,
        )


class WholeRecordings(BatchSampler):
    """Every sequence once, on every rank, in batches of similar length that never divide a recording."""

    def __init__(self, examples: StoredExamples) -> None:
        super().__init__(examples)
        steps, order = examples.rows["steps"], np.argsort(examples.rows["recording"], kind="stable")
        _, firsts, counts = np.unique(examples.rows["recording"][order], return_index=True, return_counts=True)
        longest, budget = np.maximum.reduceat(steps[order], firsts), NUMBERS_PER_BATCH / examples.sequences.width
        batches = similar_lengths(longest.tolist(), budget, counts.tolist())
        members = (np.concatenate([order[firsts[at] : firsts[at] + counts[at]] for at in batch]) for batch in batches)
        self._draws = [Draw(indices, 0, steps[indices]) for indices in members]

    def __len__(self) -> int:
        return len(self._draws)

    def __iter__(self) -> Iterator[Draw]:
        return iter(self._draws)


class RandomCrops(BatchSampler):
    """An epoch shows each utterance once: a random crop of one of its parts or copies, the longer ones more often.

    It depends on nothing but the seed and its own number. Each rank takes a shard of every batch.
    """

    def __init__(self, examples: StoredExamples, recipe: Recipe, copies: bool = True, **placement: int) -> None:
        super().__init__(examples, **placement)
        self.recipe = recipe
        self._allowed = np.flatnonzero(copies | (examples.rows["copy"] == 0))
        self._count = sum(1 for _ in self._draws(0))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Draw]:
        # With truncation, the number of steps depends on the draw. Every epoch takes as many as the first.
        yield from islice(cycle(self._draws(self.epoch)), self._count)

    def _draws(self, epoch: int) -> Iterator[Draw]:
        random, rows = np.random.default_rng([self.seed, epoch]), self.examples.rows
        lengths = rows["steps"]
        # Weighted sampling without replacement (Efraimidis and Spirakis).
        order = self._allowed[np.argsort(random.exponential(1 / lengths[self._allowed]))]
        chosen = random.permutation(order[np.unique(rows["utterance"][order], return_index=True)[1]])
        frames = np.minimum(lengths, self.recipe.crop or lengths)
        starts = random.integers(lengths - frames + 1)
        groups = np.array_split(chosen, -(-len(chosen) // self.recipe.batch_size))
        # Crops need little padding as they are, and batches of mixed lengths are the fairer samples to standardise by.
        if not self.recipe.crop:
            groups = _regrouped_by_length(groups, frames)
        for group in (groups[index] for index in random.permutation(len(groups))):
            # All ranks must take each step, so a batch that is too small repeats its items.
            own = np.resize(group, max(len(group), self.num_replicas))[self.rank :: self.num_replicas]
            longest = frames[group].max()
            for done in range(0, longest, size := self.recipe.truncation or longest):
                yield Draw(own, starts[own] + done, (frames[own] - done).clip(0, size), continues=done > 0)


def _regrouped_by_length(groups: list[np.ndarray], lengths: np.ndarray) -> list[np.ndarray]:
    regrouped, pools = [], -(-len(groups) // SORTED_TOGETHER)
    for first in range(pools):
        pooled = groups[first::pools]
        pool = np.concatenate(pooled)
        regrouped += np.array_split(pool[np.argsort(lengths[pool], kind="stable")], len(pooled))
    return regrouped


def _as_it_is(batch: Any) -> Batch:
    return batch
