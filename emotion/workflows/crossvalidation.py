"""Fits, calibrates and tests a model on each fold, then fits the final one."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from statistics import median_high

import numpy as np
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy

from emotion.data.splits import Fold
from emotion.errors import require
from emotion.evaluation.calibration import PieceScores, apply_calibration, calibrate, median_calibration
from emotion.inference.raw_predictions import RawPredictions
from emotion.models.base import EmbeddingModel
from emotion.pipeline.pipeline import Pipeline
from emotion.progress import progress_bar
from emotion.targets.base import Calibration
from emotion.training import SpeechDataModule
from emotion.training.corpus import EncodedCorpus
from emotion.training.encoding import Preprocessing
from emotion.training.examples import StoredExamples
from emotion.training.scoring import learn_familiarity, score_examples
from emotion.workflows.ranks import gather
from emotion.workflows.run import Job
from emotion.workflows.settings import TrainSettings
from emotion.workflows.trainers import Fit


@dataclass
class FoldResult:
    """One fold's result, as plain data so that it can be kept as JSON."""

    history: list[dict[str, float]]
    epochs: int | None
    #: Probabilities or ratings.
    test_answers: list[list[float]] = field(default_factory=list)
    test_familiar: list[bool | None] = field(default_factory=list)
    #: Logits or ratings, before calibration.
    validation_outputs: list[list[float]] = field(default_factory=list)
    #: For audio as `predict` gets it, which is never adapted. Empty without validation utterances.
    calibration: Calibration = field(default_factory=dict)
    #: The test answers of other models that the run is compared with, by name.
    alternatives: dict[str, list[list[float]]] = field(default_factory=dict)


@dataclass(frozen=True)
class CrossValidation:
    data: SpeechDataModule
    settings: TrainSettings
    job: Job

    def run(self, folds: Sequence[Fold]) -> tuple[list[FoldResult], Pipeline | None]:
        """Every fold's result, and on the leading rank the final pipeline.

        For gradient training all ranks take each fold together. Otherwise each takes other folds.
        """
        job, together = self.job, self.data.pipeline.learns_by_gradients
        names = [f"fold_{number:02}" for number in range(len(folds))]
        results = job.fabric.broadcast({name: FoldResult(**kept) for name in names if (kept := job.folder.kept(name))})
        waiting = [(name, fold) for name, fold in zip(names, folds, strict=True) if name not in results]
        at_once = 1 if together else job.fabric.world_size
        # A callback may draw a bar of its own.
        shown = job.leading and not self.settings.callbacks
        with progress_bar("Fitting folds", len(waiting) + 1, shown) as advance:
            for first in range(0, len(waiting), at_once):
                turn = waiting[first : first + at_once]
                own = turn if together else turn[job.fabric.global_rank :][:1]
                # Where all ranks fit one fold, only the leader has scored it, so its result comes last.
                for finished in reversed(gather(job.fabric, {name: self.run_fold(name, fold) for name, fold in own})):
                    results |= finished
                for name, _ in turn if job.leading else ():
                    job.folder.keep(name, vars(results[name]))
                advance(len(turn))
            in_order = [results[name] for name in names]
            return in_order, self.fit_final(folds, in_order) if together or job.leading else None

    def run_fold(self, name: str, fold: Fold) -> FoldResult:
        pipeline, history, epochs = self._fit(name).run(self.data.with_fold(fold))
        result, corpus = FoldResult(history, epochs), self.data.corpus
        if pipeline.learns_by_gradients and not self.job.leading:
            return result
        if _is_fine_tuned(pipeline):
            with self._on_frozen(pipeline) as frozen:
                # The encoder has learned from the speakers that a rotation would hold out.
                return replace(frozen.run_fold("", replace(fold, rotations=())), history=history, epochs=epochs)
        known, training = np.union1d(fold.training, fold.validation), corpus.examples(fold.training)
        self._learn_familiarity(pipeline, training)
        if len(fold.validation):
            held_out = [self._held_out(pipeline, fold.validation)]
            scored = held_out[0][-1]
            result.validation_outputs = scored.raw_predictions(pipeline).logits[~scored.is_copy].tolist()
            if not pipeline.learns_by_gradients:
                # It is quick and chooses nothing by validation, so it can take turns and then learn from all.
                held_out += [self._held_out(self._refit(each.training), each.validation) for each in fold.rotations]
                pipeline = self._refit(known)
            joined = map(PieceScores.joined, zip(*held_out, strict=True))
            calibrations = [calibrate(each, pipeline, training.targets) for each in joined]
            result.calibration = calibrations[0]
            apply_calibration(pipeline, calibrations[-1])
        raw = self._test(pipeline, known, fold.test)
        result.test_answers = pipeline.target.answers(torch.from_numpy(raw.logits)).tolist()
        result.test_familiar = raw.flags
        return result

    def fit_final(self, folds: Sequence[Fold], results: Sequence[FoldResult]) -> Pipeline:
        """A pipeline fitted on all the data, with the folds' typical epoch and calibration."""
        epochs = [result.epochs for result in results if result.epochs]
        pipeline = self._refit(self.data.corpus.everything, "final", median_high(epochs) if epochs else None)
        apply_calibration(pipeline, median_calibration([result.calibration for result in results]))
        return pipeline

    def _fit(self, name: str, epochs: int | None = None) -> Fit:
        return Fit(self.settings, self.job, name, epochs)

    def _learn_familiarity(self, pipeline: Pipeline, training: StoredExamples) -> None:
        learn_familiarity(pipeline, training, self.job.device)

    def _held_out(self, pipeline: Pipeline, validation: np.ndarray) -> list[PieceScores]:
        """The scores of the validation audio as it is and, if the run adapts to speakers, as adapted."""
        corpus, device = self.data.corpus, self.job.device
        ways = [False, True] if corpus.offsets else [False]
        return [score_examples(pipeline, corpus.examples(validation, adapted), device) for adapted in ways]

    def _refit(self, training: np.ndarray, name: str = "", epochs: int | None = None) -> Pipeline:
        data = self.data.with_fold(Fold(training, training[:0], training[:0]))
        pipeline, _, _ = self._fit(name, epochs).run(data)
        if _is_fine_tuned(pipeline) and self.job.leading:
            with self._on_frozen(pipeline) as frozen:
                return frozen._refit(training)
        self._learn_familiarity(pipeline, data.corpus.examples(training))
        return pipeline

    @contextmanager
    def _on_frozen(self, tuned: Pipeline) -> Iterator["CrossValidation"]:
        """The same study on a tuned front end, which learns no more. Its encodings serve this fit alone."""
        corpus = self.data.corpus
        options = vars(replace(corpus.options, cache_gigabytes=0, skip_bad_files=False))
        tuned.requires_grad_(False)
        with closing(SpeechDataModule(corpus.manifest, tuned, preprocessing=corpus.preprocessing, **options)) as data:
            data.encode(SingleDeviceStrategy(self.job.device))
            yield replace(self, data=data)
        # This study's own corpus holds waveforms, which only a front end that learns takes.
        tuned.frontend.requires_grad_()

    def _test(self, pipeline: Pipeline, known: np.ndarray, test: np.ndarray) -> RawPredictions:
        """The answers that this model would give once saved, so with long recordings cut to its own lengths."""
        corpus, device = self.data.corpus, self.job.device
        raw = score_examples(pipeline, corpus.examples(test).originals(), device).raw_predictions(pipeline)
        lengths = corpus.lengths(known)
        if pipeline.takes_audio and (long := corpus.seconds[test] > lengths.whole).any():
            manifest = replace(corpus.manifest, utterances=tuple(corpus.manifest.utterances[row] for row in test[long]))
            preprocessing = Preprocessing(lengths=lengths, speech=corpus.is_speech(known))
            cut = EncodedCorpus(manifest, corpus.pipeline, preprocessing, corpus.options, SingleDeviceStrategy(device))
            cut.offsets = [corpus.offsets[row] for row in test[long]] if corpus.offsets else ()
            with closing(cut.cache):
                require(len(cut.everything) == long.sum(), "A recording was changed or removed during the run.")
                scored = score_examples(pipeline, cut.examples(cut.everything), device)
            for column, values in zip(raw, scored.raw_predictions(pipeline), strict=True):
                column[long] = values
        return raw


def _is_fine_tuned(pipeline: Pipeline) -> bool:
    """Whether the front end learns under a closed-form head.

    The head is then solved again, since the closed form makes more of tuned features than gradient steps do.
    """
    return pipeline.learns_by_gradients and isinstance(pipeline.model, EmbeddingModel)
