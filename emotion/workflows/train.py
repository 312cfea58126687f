"""`emotion train`: cross-validate, then fit on all the data and save the model."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from emotion.data.splits import Fold
from emotion.evaluation.metrics import overall
from emotion.files import write_errors
from emotion.inference.model_file import save_model
from emotion.training import Augmentation
from emotion.training.encoding import Feed
from emotion.training.scenes import Recorded
from emotion.workflows.building import build_manifest, build_pipeline, chosen_copies
from emotion.workflows.check import plan_training
from emotion.workflows.crossvalidation import CrossValidation, FoldResult
from emotion.workflows.loggers import log_result
from emotion.workflows.run import MODEL_FILE, Job
from emotion.workflows.settings import TrainSettings
from emotion.workflows.trainers import Fit


def train(settings: TrainSettings, job: Job) -> dict[str, Any] | None:
    manifest = build_manifest(settings)
    # A protocol or a Trainer that cannot work is refused before any audio is decoded.
    plan_training(manifest, [*map(str, range(len(manifest.utterances)))], settings)
    pipeline = build_pipeline(settings, manifest, manifest.labels)
    Fit(settings, job, "fold_00").check()
    copies = chosen_copies(settings.augment, pipeline)
    recorded = Recorded.read(settings.augment.noise, settings.augment.rooms, pipeline.frontend.sample_rate)

    with job.encoded(manifest, pipeline, settings, Feed(Augmentation(*copies, recorded)), settings.batch_size) as data:
        corpus = data.corpus
        plan = plan_training(corpus.manifest, corpus.digests, settings, manifest.labels, corpus.audit.overlaps)
        if job.leading:
            job.folder.begin(corpus.manifest, corpus.digests, json.dumps([recorded.digest, pipeline.settings]).encode())
        results, final = CrossValidation(data, settings, job).run(plan.folds)
        if not (job.leading and final):
            return None
        metrics = job.write_results(
            corpus,
            tested=[fold.test for fold in plan.folds],
            probabilities=np.concatenate([result.test_probabilities for result in results]),
            familiar=[flag for result in results for flag in result.test_familiar],
            curves=_curves(results),
            labels=pipeline.labels,
            protocol=plan.description,
            shares_speakers=plan.shares_speakers,
            is_test=True,
            notes=[*corpus.notes(), *plan.notes, *job.unused(pipeline.idle_settings(), pipeline.learns_by_gradients)],
            validation_uar=_validation_uar(corpus.columns.labels, plan.folds, results),
        )
    with write_errors(job.folder.path):
        log_result(job.loggers(settings, ""), metrics, job.folder.record["settings"])
    save_model(job.folder.path / MODEL_FILE, corpus.saved_model(final, corpus.everything))
    return metrics


def _curves(results: Sequence[FoldResult]) -> dict[str, dict[int, list[float]]]:
    curves: dict[str, dict[int, list[float]]] = {}
    for fold, result in enumerate(results):
        for name, value in (figure for figures in result.history for figure in figures.items()):
            curves.setdefault(name.removeprefix("train/").replace("/", "_"), {}).setdefault(fold, []).append(value)
    return curves


def _validation_uar(labels: np.ndarray, folds: Sequence[Fold], results: Sequence[FoldResult]) -> float | None:
    truth = labels[np.concatenate([fold.validation for fold in folds])]
    correct = truth == np.concatenate([result.validation_predicted for result in results])
    return overall(np.bincount(truth, correct), np.bincount(truth))["uar"] if len(truth) else None
