"""Fits, calibrates and tests a model on each fold, then fits the final one."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median, median_high

import lightning
import numpy as np
import torch
from torch import Tensor

from emotion.data.splits import Fold
from emotion.models import Model
from emotion.models.base import Examples, SelfFittingModel
from emotion.models.lstm import LSTM
from emotion.models.meslin import MESLiN
from emotion.pipeline.pipeline import Pipeline
from emotion.training.calibration import fit_temperature, score_spread
from emotion.training.encoding import EncodedCorpus, scaled_for
from emotion.training.fitting import Job, SelfFittingModule, run_fit
from emotion.training.lstm.descent import descend
from emotion.training.monitor import Monitor
from emotion.training.run_folder import RunFolder
from emotion.training.scoring import utterance_scores
from emotion.training.settings import TrainSettings
from emotion.training.trainers import placed_trainer

#: The training utterances on which the spread of a model's scores is measured.
SPREAD_SAMPLE = 128


@dataclass
class FoldResult:
    """Plain data, so that a finished fold can be kept as JSON."""

    test_probabilities: list[list[float]] = field(default_factory=list)
    validation_predicted: list[int] = field(default_factory=list)
    temperature: float = 1.0
    epochs: int | None = None
    curves: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class CrossValidation:
    pipeline: Pipeline
    corpus: EncodedCorpus
    settings: TrainSettings
    folder: RunFolder
    monitor: Monitor
    device: torch.device

    def run_fold(self, number: int, fold: Fold) -> FoldResult:
        name = f"fold_{number:02}"
        if kept := self.folder.kept(name):
            return FoldResult(**kept)
        result = FoldResult()
        known = np.union1d(fold.training, fold.validation)
        with scaled_for(known, self.corpus, self.pipeline, self.settings) as corpus:
            job = self._job(name, corpus, fold.training, result.curves)
            if len(fold.validation):
                job = replace(job, validation=corpus.examples(fold.validation))
            model, result.epochs = self._fit(job)
            if job.validation:
                held_out = [self._scores(model, corpus, fold.training, fold.validation)]
                result.validation_predicted = held_out[0].argmax(1).tolist()
                validated = fold.validation
                if isinstance(model, SelfFittingModel):
                    # It is quick and chooses nothing by validation, so it can take turns and then learn from all.
                    for rotation in fold.rotations:
                        model = self._refit(job, corpus.examples(rotation.training, copies=True))
                        held_out.append(self._scores(model, corpus, rotation.training, rotation.validation))
                        validated = np.r_[validated, rotation.validation]
                    model = self._refit(job, corpus.examples(known, copies=True))
                targets = torch.from_numpy(corpus.columns.labels[validated])
                result.temperature = fit_temperature(torch.cat(held_out), targets, job.training.targets.unique())
            scores = self._scores(model, corpus, known, fold.test)
        result.test_probabilities = (scores.double() / result.temperature).softmax(1).tolist()
        self.folder.keep(name, vars(result))
        return result

    def fit_final(self, results: Sequence[FoldResult]) -> None:
        """Give the pipeline a model fitted on all the data, with the folds' typical epoch and temperature."""
        everything = np.arange(len(self.corpus.digests))
        epochs = [result.epochs for result in results if result.epochs]
        with scaled_for(everything, self.corpus, self.pipeline, self.settings) as corpus:
            job = self._job("final", corpus, everything, {})
            self.pipeline.model, _ = self._fit(replace(job, chosen_epochs=median_high(epochs) if epochs else None))
            unit = self._unit(self.pipeline.model, corpus, everything)
        self.pipeline.temperature.fill_(unit * median(result.temperature for result in results))

    def _scores(self, model: Model, corpus: EncodedCorpus, learned: np.ndarray, unheard: np.ndarray) -> Tensor:
        return utterance_scores(model, corpus.examples(unheard), self.device) / self._unit(model, corpus, learned)

    def _unit(self, model: Model, corpus: EncodedCorpus, learned: np.ndarray) -> float:
        """MESLiN's scores shrink as its training set grows. In units of their spread, one temperature suits any fit."""
        if not isinstance(model, MESLiN):
            return 1.0
        sample = corpus.examples(np.random.default_rng(corpus.seed).permutation(learned)[:SPREAD_SAMPLE])
        return score_spread(utterance_scores(model, sample, self.device)[:, np.unique(corpus.columns.labels[learned])])

    @cached_property
    def _trainer(self) -> lightning.Trainer:
        """Self-fitting models share one, since building it takes as long as fitting a small head."""
        return placed_trainer(self.device)

    def _job(self, name: str, corpus: EncodedCorpus, training: np.ndarray, curves: dict[str, list[float]]) -> Job:
        def log(epoch: int, figures: Mapping[str, float]) -> None:
            self.monitor.log_epoch(name, epoch, figures)
            for figure, value in figures.items():
                curves.setdefault(figure, []).append(value)

        return Job(
            training=corpus.examples(training, copies=True),
            validation=None,
            chosen_epochs=None,
            trainer=self.settings.trainer,
            seed=self.settings.seed,
            checkpoint=self.folder.checkpoint(name),
            log=log,
        )

    def _fit(self, job: Job) -> tuple[Model, int | None]:
        # The pipeline keeps its untrained model until the final fit.
        model = deepcopy(self.pipeline.model)
        if isinstance(model, LSTM):
            return model, descend(model, job)
        assert isinstance(model, SelfFittingModel)
        run_fit(self._trainer, SelfFittingModule(model, job))
        return model, None

    def _refit(self, job: Job, training: Examples) -> Model:
        return self._fit(replace(job, training=training, log=lambda epoch, figures: None))[0]
