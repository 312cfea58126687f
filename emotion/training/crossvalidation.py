"""Fits, calibrates and tests a model on each fold, then fits the final one."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median, median_high
from typing import NamedTuple

import lightning
import numpy as np
import torch

from emotion.data.splits import Fold
from emotion.errors import require
from emotion.inference.answers import Judgements
from emotion.inference.speech import is_speech_corpus
from emotion.models import Model
from emotion.models.base import SelfFittingModel
from emotion.models.lstm import LSTM
from emotion.models.meslin import MESLiN
from emotion.pipeline.familiarity import Familiarity
from emotion.pipeline.pipeline import Pipeline
from emotion.training import ranks
from emotion.training.calibration import Calibration, calibrate, calibrated, score_spread
from emotion.training.datamodule import Feed
from emotion.training.encoding import EncodedCorpus, encoded_corpus, scaled_for
from emotion.training.fitting import Job, SelfFittingModule, run_fit
from emotion.training.lstm.descent import descend
from emotion.training.monitor import Monitor
from emotion.training.run_folder import RunFolder
from emotion.training.scoring import Evidence, gather_evidence, learn_familiarity, utterance_scores
from emotion.training.settings import TrainSettings
from emotion.training.store import StoredExamples
from emotion.training.trainers import placed_trainer

#: The training utterances on which the spread of a model's scores is measured.
SPREAD_SAMPLE = 128


@dataclass
class FoldResult:
    """Plain data, so that a finished fold can be kept as JSON."""

    test_probabilities: list[list[float]] = field(default_factory=list)
    test_familiar: list[bool | None] = field(default_factory=list)
    validation_predicted: list[int] = field(default_factory=list)
    #: Empty without validation utterances.
    calibration: Calibration = field(default_factory=dict)
    epochs: int | None = None
    curves: dict[str, list[float]] = field(default_factory=dict)


class Learned(NamedTuple):
    """All that comes from one training set."""

    model: Model
    familiarity: Familiarity
    #: What the model's scores are divided by.
    unit: float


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
            learned = self._learned(model, corpus, fold.training)
            if job.validation:
                held_out = [self._evidence(learned, corpus.examples(fold.validation, copies=True))]
                predicted = held_out[0].judged(learned.familiarity, 1).logits.argmax(1)
                result.validation_predicted = predicted[~held_out[0].is_copy].tolist()
                if isinstance(model, SelfFittingModel):
                    # It is quick and chooses nothing by validation, so it can take turns and then learn from all.
                    for rotation in fold.rotations:
                        learned = self._refit(job, corpus, rotation.training)
                        held_out.append(self._evidence(learned, corpus.examples(rotation.validation, copies=True)))
                    learned = self._refit(job, corpus, known)
                result.calibration = calibrate(held_out, learned.familiarity, job.training.targets.unique())
            judged = self._test(learned, result.calibration, corpus, known, fold.test)
        result.test_probabilities, result.test_familiar = judged.probabilities.tolist(), judged.flags
        self.folder.keep(name, vars(result))
        return result

    def fit_final(self, results: Sequence[FoldResult]) -> None:
        """Give the pipeline a model fitted on all the data, with the folds' typical epoch and calibration."""
        everything = np.arange(len(self.corpus.digests))
        epochs = [result.epochs for result in results if result.epochs]
        with scaled_for(everything, self.corpus, self.pipeline, self.settings) as corpus:
            job = self._job("final", corpus, everything, {})
            model, _ = self._fit(replace(job, chosen_epochs=median_high(epochs) if epochs else None))
            learned = self._learned(model, corpus, everything)
        fitted = [result.calibration for result in results if result.calibration]
        typical = {name: median(each[name] for each in fitted) for name in (fitted[0] if fitted else ())}
        self.pipeline.model, self.pipeline.familiarity = model, calibrated(learned.familiarity, typical)
        self.pipeline.temperature.fill_(learned.unit * typical.get("temperature", 1))

    def _test(
        self, learned: Learned, calibration: Calibration, corpus: EncodedCorpus, known: np.ndarray, test: np.ndarray
    ) -> Judgements:
        """The answers that this model would give once saved, so with long recordings cut to its own lengths."""
        familiarity, temperature = calibrated(learned.familiarity, calibration), calibration.get("temperature", 1)
        judged = self._evidence(learned, corpus.examples(test)).judged(familiarity, temperature)
        lengths = corpus.lengths(known)
        long = corpus.seconds(test) > lengths.whole
        if self.pipeline.takes_audio and long.any():
            utterances = corpus.manifest.utterances
            speech = is_speech_corpus([utterances[row] for row in known], self.pipeline.frontend)
            manifest = replace(corpus.manifest, utterances=tuple(utterances[row] for row in test[long]))
            # The run has trimmed the cache once, and doing so reads all its entries.
            settings = replace(self.settings, cache_gigabytes=self.settings.cache_gigabytes and math.inf)
            with (
                ranks.alone(),
                encoded_corpus(manifest, self.pipeline, settings, Feed(lengths=lengths, speech=speech)) as cut,
            ):
                require(len(cut.digests) == long.sum(), "A recording was changed or removed during the run.")
                evidence = self._evidence(learned, cut.examples(np.arange(long.sum())))
            for column, values in zip(judged, evidence.judged(familiarity, temperature), strict=True):
                column[long] = values
        return judged

    def _learned(self, model: Model, corpus: EncodedCorpus, training: np.ndarray) -> Learned:
        familiarity = learn_familiarity(model, corpus.examples(training, copies=True), self.device)
        return Learned(model, familiarity, self._unit(model, corpus, training))

    def _evidence(self, learned: Learned, examples: StoredExamples) -> Evidence:
        evidence = gather_evidence(learned.model, learned.familiarity, examples, self.device)
        return replace(evidence, scores=evidence.scores / learned.unit)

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

    def _refit(self, job: Job, corpus: EncodedCorpus, training: np.ndarray) -> Learned:
        quiet = replace(job, training=corpus.examples(training, copies=True), log=lambda epoch, figures: None)
        return self._learned(self._fit(quiet)[0], corpus, training)
