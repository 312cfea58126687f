"""A fitted model's scores for encoded utterances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from emotion.data.batching import similar_lengths
from emotion.inference.answers import Judgements
from emotion.models import Model
from emotion.models.base import Examples
from emotion.pipeline.familiarity import Familiarity, sampled
from emotion.pipeline.pipeline import assess, mean_answer, over_parts
from emotion.ragged import pad
from emotion.training.store import StoredExamples

NUMBERS_PER_BATCH = 2_000_000
#: The training sequences from which a model's familiarity is learned.
FAMILIAR_SAMPLE = 1000


@dataclass(frozen=True)
class Evidence:
    """What a model makes of each piece of some recordings, before calibration. A copy is a recording of its own."""

    scores: Tensor
    distances: Tensor
    seconds: Tensor
    #: The recording of each piece.
    owners: np.ndarray
    #: For each recording: its class, and whether it is an augmented copy.
    targets: np.ndarray
    is_copy: np.ndarray

    def judged(self, familiarity: Familiarity, temperature: float) -> Judgements:
        """Each recording's answer, as `Pipeline.judge` and `Recognizer` give it."""
        logits, familiar = familiarity(self.scores.double() / temperature, self.distances, self.seconds)
        return Judgements(logits.numpy(), familiar.numpy(), self.seconds.double().numpy()).combined(self.owners)


def gather_evidence(model: Model, familiarity: Familiarity, examples: StoredExamples, device: torch.device) -> Evidence:
    work = partial(assess, model.to(device).eval(), familiarity.to(device))
    scores, distances = _for_each(work, examples, device)
    scores, distances = over_parts(scores, distances, examples.pieces, len(examples.seconds))
    familiarity.cpu()
    versions = np.stack([examples.piece_owners, examples.copies], axis=1)
    recordings, owners = np.unique(versions, axis=0, return_inverse=True)
    targets = np.zeros(len(recordings), int)
    targets[owners[examples.pieces]] = examples.targets
    return Evidence(scores, distances, examples.seconds, owners, targets, is_copy=recordings[:, 1] > 0)


def learn_familiarity(model: Model, training: StoredExamples, device: torch.device) -> Familiarity:
    """What the training audio is like, before any calibration."""
    some = np.random.default_rng(0).permutation(len(training.lengths))[:FAMILIAR_SAMPLE].tolist()
    model.to(device).eval()
    (samples,) = _for_each(lambda *batch: [sampled(model.summarise(*batch))], training, device, some)
    familiarity = Familiarity()
    familiarity.learn(samples, training.seconds[training.copies == 0])
    return familiarity


def utterance_scores(model: Model, examples: Examples, device: torch.device) -> Tensor:
    """[utterances, classes] on the CPU: log posteriors up to a constant, before calibration."""
    model.to(device).eval()
    (scores,) = _for_each(lambda *batch: [model(*batch).float()], examples, device)
    return mean_answer(scores, examples.owners, int(examples.owners.max()) + 1)


@torch.no_grad()
def _for_each(
    work: Callable[[Tensor, Tensor], Sequence[Tensor]],
    examples: Examples,
    device: torch.device,
    chosen: Sequence[int] | None = None,
) -> list[Tensor]:
    """What `work` makes of all the sequences, or of the chosen ones, in their order and on the CPU."""
    chosen = range(len(examples.lengths)) if chosen is None else chosen
    lengths = examples.lengths[list(chosen)].tolist()
    batches = similar_lengths(lengths, NUMBERS_PER_BATCH / examples.sequences[0].shape[1])
    results = []
    for batch in batches:
        sequences, steps = pad([examples.sequences[chosen[index]] for index in batch])
        results.append(work(sequences.to(device), steps.to(device)))
    order = np.argsort(np.concatenate(batches))
    return [torch.cat(column).cpu()[order] for column in zip(*results, strict=True)]
