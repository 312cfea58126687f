"""The report's section on which cues set each class apart, or drive each rating."""

from dataclasses import dataclass

import torch
from torch import Tensor

from emotion.models.base import Examples
from emotion.pipeline.cues import Cues
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad

#: The training sequences that are enough for `cue_table`.
CUE_SAMPLE = 600
MOST_CUES, MOST_NAMES = 16, 16
BATCH_SIZE = 32


@dataclass(frozen=True)
class CueTable:
    #: The classes or ratings that are shown, and for each cue that is, its share of each. The largest come first.
    names: list[str]
    shares: dict[str, list[float]]
    #: How many there are in all.
    name_count: int
    cue_count: int
    sequences: int
    regression: bool


@torch.no_grad()
def cue_table(pipeline: Pipeline, examples: Examples) -> CueTable | None:
    """share = cov(the cue's contribution, truth) / cov(score, truth), where a class's truth is 1 on its own examples.

    It is None for a model that is not linear, or has only one cue.
    """
    if pipeline.model.linear_form() is None or len((cues := Cues(pipeline)).names) < 2:
        return None
    # For ratings, the design's first column is a constant.
    truth = pipeline.target.design(examples.targets.cpu())[:, -len(pipeline.labels) :]
    # A class that the sample lacks, or a rating that never varies, has nothing to share out.
    varied = (truth.amax(0) > truth.amin(0)).nonzero()[:MOST_NAMES, 0]
    if not len(varied):
        return None
    # Contributions are linear in the embedding, so their covariances follow from its own.
    deviations = (truth - truth.mean(0))[:, varied].to(cues.form.centre) / len(truth)
    embeddings = torch.cat(
        [_embeddings(pipeline, examples, batch) for batch in torch.arange(len(truth)).split(BATCH_SIZE)]
    )
    contributions = cues.of_embeddings(cues.form.centre + deviations.T @ (embeddings - cues.form.centre)).cpu()
    covariances = contributions[torch.arange(len(varied)), :, varied].T
    if not (learned := covariances.sum(0) > 0).any():
        return None
    known, shares = varied[learned], (covariances / covariances.sum(0))[:, learned]
    largest = shares.abs().mean(1).argsort(descending=True, stable=True)[:MOST_CUES]
    return CueTable(
        names=[pipeline.labels[index] for index in known],
        shares={cues.names[index]: shares[index].tolist() for index in largest},
        name_count=len(pipeline.labels),
        cue_count=len(cues.names),
        sequences=len(truth),
        regression=pipeline.target.regression,
    )


def _embeddings(pipeline: Pipeline, examples: Examples, indices: Tensor) -> Tensor:
    batch = (each.to(pipeline.temperature.device) for each in pad([examples.sequences[i] for i in indices.tolist()]))
    return pipeline.model.embed_sequences(*pipeline.after_prefix(*batch)).float()
