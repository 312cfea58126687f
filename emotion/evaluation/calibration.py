"""Fits a pipeline's confidence, and its measure of familiarity, on held-out speakers."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotion.inference.raw_predictions import RawPredictions
from emotion.pipeline.pipeline import Pipeline
from emotion.targets.base import Calibration

#: The bounds on `Familiarity.growth`.
GROWTH = (0.0, 1.5)
#: Distances that agree more closely than this, in their logarithm, come from too few held-out clips.
LEAST_DEVIATION = 0.1


class PieceScores(NamedTuple):
    """A pipeline's scores and distances for each piece of some recordings. An augmented copy counts as a recording."""

    #: [pieces, classes], divided by the pipeline's temperature.
    scores: np.ndarray
    distances: np.ndarray
    seconds: np.ndarray
    recordings: np.ndarray
    utterances: np.ndarray
    #: 0 for the audio as it is.
    copies: np.ndarray
    targets: np.ndarray

    @classmethod
    def joined(cls, batches: Sequence["PieceScores"]) -> "PieceScores":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def by_recording(self, column: np.ndarray) -> np.ndarray:
        """A value of each piece, once for each recording."""
        return column[np.unique(self.recordings, return_index=True)[1]]

    @property
    def is_copy(self) -> np.ndarray:
        """Whether each recording is an augmented copy."""
        return self.by_recording(self.copies) > 0

    def raw_predictions(self, pipeline: Pipeline) -> RawPredictions:
        """One prediction for each recording, in the order of their numbers, as `Recognizer` would give it."""
        scores, distances, seconds = (torch.from_numpy(column).to(pipeline.temperature.device) for column in self[:3])
        uncertainty, familiar = pipeline.familiarity(distances, seconds)
        outputs = pipeline.target.outputs(scores, uncertainty)
        pieces = RawPredictions(outputs.numpy(force=True), familiar.numpy(force=True), self.seconds.astype(float))
        return pieces.combined(np.unique(self.recordings, return_inverse=True)[1], pipeline.target.regression)


def calibrate(held_out: PieceScores, pipeline: Pipeline, trained: Tensor) -> Calibration:
    """Fit a calibration to the scores of held-out speakers and their copies. `trained` is the training set's truth."""
    familiarity, distances = pipeline.familiarity, held_out.distances
    shortfalls = familiarity.shortfalls(torch.from_numpy(held_out.seconds).to(familiarity.usual)).numpy(force=True)
    slope = np.cov(shortfalls, distances, bias=True)[0, 1] / max(shortfalls.var(), 1e-6)
    growth = float(np.clip(slope, *GROWTH))
    residuals = distances - growth * shortfalls
    novelty = {
        "usual": float(residuals.mean()),
        "growth": growth,
        "deviation": max(float(residuals.std()), LEAST_DEVIATION),
    }

    def outputs_at(shortness: float) -> np.ndarray:
        _fill(pipeline, novelty | {"shortness": shortness})
        return held_out.raw_predictions(pipeline).logits

    truth = held_out.by_recording(held_out.targets)
    fitted = novelty | dict(pipeline.target.calibration(outputs_at, truth, held_out.is_copy, trained))
    originals = held_out.copies == 0
    scores = held_out.scores[originals] / fitted.get("temperature", 1)
    return fitted | dict(pipeline.target.typical_scores(scores, held_out.targets[originals], trained))


def median_calibration(calibrations: Sequence[Calibration]) -> Calibration:
    """Each value's median over those that have it."""
    names = {name for each in calibrations for name in each}
    return {name: median(each[name] for each in calibrations if name in each) for name in names}


def apply_calibration(pipeline: Pipeline, calibration: Calibration) -> None:
    """Give the pipeline a calibration. Its factors multiply those that were in force when it was fitted."""
    pipeline.temperature.mul_(calibration.get("temperature", 1))
    pipeline.target.apply_calibration(calibration)
    _fill(pipeline, calibration)


def _fill(pipeline: Pipeline, calibration: Calibration) -> None:
    for name, buffer in pipeline.familiarity.named_buffers():
        if name in calibration:
            buffer.fill_(calibration[name])
