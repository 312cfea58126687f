"""Runs a pipeline on encoded examples, outside a gradient step: for scores, familiarity and mean frames."""

from collections.abc import Iterator

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor

from emotion.evaluation.calibration import PieceScores
from emotion.pipeline.familiarity import Familiarity, sampled
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import zero_padding
from emotion.training.examples import StoredExamples
from emotion.training.samplers import Batch, WholeRecordings

#: The training sequences from which familiarity is learned.
FAMILIAR_SAMPLE = 1000


def batches(examples: StoredExamples, device: torch.device) -> Iterator[Batch]:
    return (move_data_to_device(batch, device) for batch in WholeRecordings(examples).loader())


def score_batch(pipeline: Pipeline, batch: Batch) -> PieceScores:
    _, firsts, pieces = np.unique(batch.rows["piece"], return_index=True, return_inverse=True)
    scores, distances = (
        each.cpu() for each in pipeline.scores_and_distances(*pipeline.after_prefix(batch.sequences, batch.lengths))
    )
    scores, distances = pipeline.over_parts(scores, distances, torch.from_numpy(pieces), len(firsts))
    rows, scaled = batch.rows[firsts], scores.double().numpy() / pipeline.temperature.item()
    places = rows["recording"], rows["utterance"], rows["copy"]
    return PieceScores(scaled, distances.numpy(), rows["seconds"], *places, batch.targets.cpu().numpy()[firsts])


@torch.no_grad()
def score_examples(pipeline: Pipeline, examples: StoredExamples, device: torch.device) -> PieceScores:
    pipeline.to(device).eval()
    return PieceScores.joined([score_batch(pipeline, batch) for batch in batches(examples, device)])


@torch.no_grad()
def learn_familiarity(
    pipeline: Pipeline, training: StoredExamples, device: torch.device, earlier: Familiarity | None = None
) -> None:
    """Give the pipeline a measure of what its training audio, and an `earlier` model's, is like. It is uncalibrated."""
    pipeline.to(device).eval()
    encoded = (pipeline.after_prefix(*batch[:2]) for batch in batches(training.sample(FAMILIAR_SAMPLE), device))
    samples = torch.cat([sampled(pipeline.model.embed_sequences(*batch)) for batch in encoded]).cpu()
    # A file of format 1 has no such measure.
    if earlier and earlier.whitening.any():
        samples = torch.cat([samples, _sigma_points(earlier)])
    pipeline.familiarity = Familiarity()
    pipeline.familiarity.learn(samples, torch.from_numpy(training.originals().piece_seconds()))


def _sigma_points(familiarity: Familiarity) -> Tensor:
    """Twice as many samples as there are columns, which have the measure's own mean and covariance."""
    factor = familiarity.whitening.cpu().double().inverse().float()
    steps = len(factor) ** 0.5 * factor.T * familiarity.spread.cpu()
    return familiarity.centre.cpu() + torch.cat([steps, -steps])


def fit_scaling(pipeline: Pipeline, training: StoredExamples) -> None:
    if pipeline.frontend.fits_scaling:
        pipeline.frontend.fit_scaling(sequence for sequence in training.sequences)


@torch.no_grad()
def mean_frames(
    pipeline: Pipeline, examples: StoredExamples, device: torch.device, owners: Tensor | None = None
) -> Tensor:
    """[owners, size] on the CPU: the mean of each one's encoded frames. By default the owners are the utterances."""
    owners = examples.owners if owners is None else owners
    sums, counts = None, torch.zeros(int(owners.max()) + 1)
    for batch in batches(examples, device):
        encoded, steps = pipeline.to(device).after_prefix(batch.sequences, batch.lengths)
        sums = torch.zeros(len(counts), encoded.shape[2]) if sums is None else sums
        sums.index_add_(0, own := owners[batch.indices.cpu()], zero_padding(encoded, steps).sum(1).float().cpu())
        counts.index_add_(0, own, steps.float().cpu())
    assert sums is not None
    return sums.div_(counts[:, None])


def typical_frame(pipeline: Pipeline, training: StoredExamples) -> Tensor:
    """The mean of what the cache holds once the pipeline has stopped learning."""
    some = training.sample(FAMILIAR_SAMPLE)
    if pipeline.frontend.learns_by_gradients:
        return mean_frames(pipeline, some, pipeline.temperature.device).mean(0)
    return torch.stack([sequence.mean(0) for sequence in some.sequences]).mean(0)
