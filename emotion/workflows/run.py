"""What the verbs that fill a run folder have in common."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.fabric import Fabric
from lightning.pytorch.loggers import Logger

from emotion.data.manifest import Manifest
from emotion.devices import device_name
from emotion.errors import listing
from emotion.evaluation.metrics import alternative, score
from emotion.evaluation.predictions import PREDICTIONS
from emotion.evaluation.wording import ADAPTED_CAVEAT
from emotion.pipeline.pipeline import Pipeline
from emotion.reporting.report import write_report
from emotion.training import SpeechDataModule
from emotion.training.corpus import CorpusOptions, EncodedCorpus
from emotion.training.encoding import Preprocessing
from emotion.training.scoring import fit_scaling, mean_frames
from emotion.workflows.instantiation import instantiated
from emotion.workflows.run_folder import RunFolder
from emotion.workflows.settings import ANY_FIT, PLACEMENT, CorpusSettings, TrainSettings

MODEL_FILE = "model.safetensors"
FOR_GRADIENTS = ("trainer.", "optimizer", "scheduler", "batch_size", "frontend_learning_rate")


@dataclass(frozen=True)
class Run:
    """A finished run. `metrics` is the content of its `metrics.json`."""

    folder: Path
    metrics: dict[str, Any]
    #: False on the ranks that torchrun or srun has started beside the one that writes the results.
    leading: bool = True

    @property
    def model_path(self) -> Path:
        return self.folder / MODEL_FILE


@dataclass(frozen=True)
class Job:
    """A run in progress, as one of its ranks sees it."""

    folder: RunFolder
    fabric: Fabric

    @property
    def leading(self) -> bool:
        return self.fabric.is_global_zero

    @property
    def device(self) -> torch.device:
        return self.fabric.device

    @contextmanager
    def encoded(
        self,
        manifest: Manifest,
        pipeline: Pipeline,
        settings: CorpusSettings,
        preprocessing: Preprocessing,
        **others: Any,
    ) -> Iterator[SpeechDataModule]:
        options = {option.name: getattr(settings, option.name) for option in fields(CorpusOptions)}
        with closing(SpeechDataModule(manifest, pipeline, preprocessing=preprocessing, **options, **others)) as data:
            data.encode(self.fabric.strategy)
            yield data

    def loggers(self, settings: TrainSettings, fit: str) -> list[Logger]:
        return [*instantiated("logger", settings.logger, Logger, run=self.folder.path, fit=fit).values()]

    def vectors(self, corpus: EncodedCorpus, utterances: np.ndarray, scaled: bool = False) -> np.ndarray:
        """[utterances, size]: the mean of each one's encoded frames, before any training."""
        pipeline, (distinct, order) = corpus.pipeline, np.unique(utterances, return_inverse=True)
        examples = corpus.examples(distinct).originals()
        if not scaled:
            fit_scaling(pipeline, examples)
        means = mean_frames(pipeline, examples, self.device).numpy()
        return means if np.array_equal(distinct, utterances) else means[order]

    def unused(self, idle: Collection[str], by_gradients: bool = False) -> list[str]:
        """A note on those settings of the command that are `idle`, or that only gradient training heeds."""
        heeded = [f"trainer.{name}" for name in (*PLACEMENT, *ANY_FIT)]
        given = [word.partition("=")[0].lstrip("+") for word in shlex.split(self.folder.record["command"])]
        names = [
            name
            for name in given
            if name in idle or (not (by_gradients or name.startswith(tuple(heeded))) and name.startswith(FOR_GRADIENTS))
        ]
        return [f"These settings have no effect on this run: {listing(names)}."] if names else []

    def describe(self, corpus: EncodedCorpus) -> dict[str, Any]:
        """The part of `metrics.json` that every verb writes."""
        return {
            "data": corpus.manifest.name,
            "synthetic": corpus.manifest.synthetic,
            "skipped": corpus.audit.problems(),
            "seconds": self.folder.seconds,
            "device": device_name(self.device),
        }

    def write_results(
        self,
        corpus: EncodedCorpus,
        tested: Sequence[np.ndarray],
        answers: np.ndarray,
        familiar: Sequence[bool | None],
        labels: list[str],
        curves: Mapping[str, Mapping[int, Sequence[float]]],
        scaled: bool = False,
        by: Sequence[str] = (),
        cues: object = None,
        alternatives: Mapping[str, np.ndarray] | None = None,
        **facts: Any,
    ) -> dict[str, Any]:
        """Write the predictions and the report for the utterances tested in each fold, and return the metrics."""
        rows = np.concatenate(tested)
        predictions = PREDICTIONS[corpus.pipeline.target.kind].of(
            corpus.manifest,
            rows,
            labels,
            answers=answers,
            folds=np.repeat(np.arange(len(tested)), [len(fold) for fold in tested]),
            digests=[corpus.digests[row] for row in rows],
            familiar=familiar,
            **corpus.columns.dependence(rows),
        )
        metrics = score(predictions, by) | self.describe(corpus) | facts
        if alternatives:
            metrics["alternatives"] = {
                name: alternative(replace(predictions, answers=each), predictions)
                for name, each in alternatives.items()
            }
        if metrics["adapted"]:
            metrics["notes"] = [ADAPTED_CAVEAT, *metrics["notes"]]
        predictions.write_csv(self.folder.path / "predictions.csv")
        write_report(
            self.folder.path / "report.html",
            metrics=metrics,
            predictions=predictions,
            record=self.folder.record,
            curves=curves,
            vectors=lambda shown: self.vectors(corpus, rows[shown], scaled),
            cues=cues,
        )
        return metrics
