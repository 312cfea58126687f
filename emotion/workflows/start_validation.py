"""Cross-validation with `start_from`, which also tests the starting model alone and a new model alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from emotion.data.splits import ENOUGH_FOR_CALIBRATION, Fold
from emotion.evaluation.calibration import PieceScores, apply_calibration, calibrate
from emotion.models.meslin.blending import Prior
from emotion.pipeline.pipeline import Pipeline
from emotion.targets.base import Calibration
from emotion.training.blend_module import BlendModule
from emotion.training.examples import StoredExamples
from emotion.training.scoring import learn_familiarity
from emotion.workflows.crossvalidation import CrossValidation, FoldResult
from emotion.workflows.start import StartingModel
from emotion.workflows.trainers import Fit

#: The inverse temperature that usually suits a blend's scores in units of their spread, and the utterances it is worth.
USUAL_SHARPNESS, SHARPNESS_PRIOR = 1.5, 20


@dataclass(frozen=True)
class BlendCrossValidation(CrossValidation):
    start: StartingModel
    #: None for the new model alone.
    prior: Prior | None

    def run_fold(self, name: str, fold: Fold) -> FoldResult:
        result, known = super().run_fold(name, fold), np.union1d(fold.training, fold.validation)
        labels, old = self.data.pipeline.labels, self.start.saved.pipeline
        logits = {"new": self._test(replace(self, prior=None)._refit(known), known, fold.test).logits}
        if len(matches := self.start.matches(labels)) > 1:
            own = self._test(old, known, fold.test).logits
            lacking = np.full(len(own), -np.inf)
            columns = [own[:, old.labels.index(matches[label])] if label in matches else lacking for label in labels]
            logits["start"] = np.stack(columns, axis=1)
        result.alternatives = {name: torch.from_numpy(each).softmax(1).tolist() for name, each in logits.items()}
        return result

    def fit_final(self, folds: Sequence[Fold], results: Sequence[FoldResult]) -> Pipeline:
        """The final pipeline, calibrated on all folds' held-out utterances, since each may have only a handful."""
        corpus, held_out, count = self.data.corpus, [], 0
        for fold in folds:
            known = np.union1d(fold.training, fold.validation)
            rows = fold.test[np.isin(corpus.truth[fold.test], corpus.truth[known])]
            if len(rows) and count < ENOUGH_FOR_CALIBRATION:
                scored = self._held_out(self._refit(known), rows)[0]
                # A class that this fold lacks counts as its least likely, since the final model will have it.
                lowest = scored.scores[:, corpus.truth[known].unique().tolist()].min(1, keepdims=True)
                held_out.append(scored._replace(scores=np.maximum(scored.scores, lowest)))
                count += len(rows)
        pipeline = self._refit(corpus.everything, "final")
        if held_out:
            apply_calibration(pipeline, _shrunk_calibration(PieceScores.joined(held_out), pipeline, corpus.truth))
        return pipeline

    def _fit(self, name: str, epochs: int | None = None) -> Fit:
        return Fit(self.settings, self.job, name, epochs, partial(BlendModule, prior=self.prior))

    def _learn_familiarity(self, pipeline: Pipeline, training: StoredExamples) -> None:
        learn_familiarity(pipeline, training, self.job.device, self.start.saved.pipeline.familiarity)


def _shrunk_calibration(held_out: PieceScores, pipeline: Pipeline, trained: torch.Tensor) -> Calibration:
    """A calibration with its temperature shrunk toward the usual one, since a few utterances could send it far off."""
    fitted, count = calibrate(held_out, pipeline, trained), len(np.unique(held_out.utterances))
    sharpness = (count / fitted["temperature"] + SHARPNESS_PRIOR * USUAL_SHARPNESS) / (count + SHARPNESS_PRIOR)
    originals = held_out.copies == 0
    typical = pipeline.target.typical_scores(
        sharpness * held_out.scores[originals], held_out.targets[originals], trained
    )
    return {**fitted, **typical, "temperature": 1 / sharpness}
