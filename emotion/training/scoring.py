"""A fitted model's scores for encoded utterances."""

import torch
from torch import Tensor

from emotion.data.batching import similar_lengths
from emotion.models import Model
from emotion.models.base import Examples
from emotion.pipeline.pipeline import mean_answer
from emotion.ragged import pad

NUMBERS_PER_BATCH = 2_000_000


@torch.no_grad()
def utterance_scores(model: Model, examples: Examples, device: torch.device) -> Tensor:
    """[utterances, classes] on the CPU: log posteriors up to a constant, before calibration."""
    model.to(device).eval()
    batches = similar_lengths(examples.lengths.tolist(), NUMBERS_PER_BATCH / examples.sequences[0].shape[1])
    scores = []
    for batch in batches:
        sequences, lengths = pad([examples.sequences[index] for index in batch])
        scores.append(model(sequences.to(device), lengths.to(device)).float())
    owners = examples.owners[[index for batch in batches for index in batch]]
    return mean_answer(torch.cat(scores).cpu(), owners, int(owners.max()) + 1)
