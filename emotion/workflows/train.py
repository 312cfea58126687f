"""`emotion train`: cross-validate, then fit on all the data and save the model."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from emotion.data.scenes import Recorded
from emotion.data.splits import Fold
from emotion.evaluation.grouping import chosen_columns
from emotion.files import write_errors
from emotion.inference.model_file import save_model
from emotion.reporting.cues import CUE_SAMPLE, cue_table
from emotion.training import Augmentation
from emotion.training.corpus import EncodedCorpus
from emotion.training.encoding import Preprocessing
from emotion.workflows.building import build_manifest, build_pipeline, chosen_copies
from emotion.workflows.check import plan_audited, plan_training
from emotion.workflows.crossvalidation import CrossValidation, FoldResult
from emotion.workflows.loggers import log_result
from emotion.workflows.run import MODEL_FILE, Job
from emotion.workflows.settings import TrainSettings
from emotion.workflows.start import StartingModel
from emotion.workflows.start_validation import BlendCrossValidation
from emotion.workflows.trainers import Fit


def train(settings: TrainSettings, job: Job) -> dict[str, Any] | None:
    start = StartingModel.of(settings)
    settings = start.settings if start else settings
    if start and job.leading:
        job.folder.adopt(settings)
    manifest = build_manifest(settings)
    by = chosen_columns(manifest.utterances, settings.report.by)
    # A protocol or a Trainer that cannot work is refused before any audio is decoded.
    plan_training(manifest, [*map(str, range(len(manifest.utterances)))], settings)
    pipeline = build_pipeline(settings, manifest, start)
    Fit(settings, job, "fold_00").check(pipeline)
    copies = chosen_copies(settings.augment, pipeline)
    recorded = Recorded.read(settings.augment.noise, settings.augment.rooms, pipeline.frontend.sample_rate)
    preprocessing = Preprocessing(Augmentation(*copies, recorded))

    with job.encoded(
        manifest, pipeline, settings, preprocessing, batch_size=settings.batch_size, adapt=settings.adapt
    ) as data:
        corpus = data.corpus
        plan = plan_audited(corpus.audit, settings, start)
        origin = start.facts(corpus.audit) if start else {}
        if job.leading:
            inputs = json.dumps([recorded.digest, pipeline.settings]).encode()
            job.folder.begin(corpus.manifest, corpus.digests, inputs, origin.get("digest"))
        study = CrossValidation(data, settings, job)
        if start:
            study = BlendCrossValidation(data, settings, job, start, start.prior(pipeline.labels))
        results, final = study.run(plan.folds)
        if not (job.leading and final):
            return None
        metrics = job.write_results(
            corpus,
            tested=[fold.test for fold in plan.folds],
            answers=np.concatenate([result.test_answers for result in results]),
            familiar=[flag for result in results for flag in result.test_familiar],
            curves=_curves(results),
            labels=pipeline.labels,
            scaled=bool(start),
            by=by,
            alternatives={
                name: np.concatenate([result.alternatives[name] for result in results])
                for name in results[0].alternatives
            },
            protocol=plan.description,
            shares_speakers=plan.shares_speakers,
            is_test=True,
            notes=[*corpus.notes(), *plan.notes, *job.unused(pipeline.idle_settings(), pipeline.learns_by_gradients)],
            adapted=settings.adapt == "speakers",
            cues=cue_table(final, corpus.examples(corpus.everything).originals().sample(CUE_SAMPLE)),
            **({"start_from": origin} if start else {}),
            **_validation(corpus, plan.folds, results),
        )
        saved = corpus.saved_model(final, corpus.everything)
        save_model(job.folder.path / MODEL_FILE, start.continued(saved) if start else saved)
    with write_errors(job.folder.path):
        log_result(job.loggers(settings, ""), metrics, job.folder.record["settings"])
    return metrics


def _curves(results: Sequence[FoldResult]) -> dict[str, dict[int, list[float]]]:
    curves: dict[str, dict[int, list[float]]] = {}
    for fold, result in enumerate(results):
        for name, value in (item for epoch in result.history for item in epoch.items()):
            curves.setdefault(name.removeprefix("train/").replace("/", "_"), {}).setdefault(fold, []).append(value)
    return curves


def _validation(corpus: EncodedCorpus, folds: Sequence[Fold], results: Sequence[FoldResult]) -> dict[str, Any]:
    """The score on the validation utterances of each fold, and of all together."""
    target = corpus.pipeline.target

    def score(rows: np.ndarray, outputs: Sequence[Sequence[float]]) -> float | None:
        return target.metrics(np.array(outputs), corpus.truth[rows].numpy()).score if len(rows) else None

    rows, outputs = [fold.validation for fold in folds], [result.validation_outputs for result in results]
    pooled = score(np.concatenate(rows), [*chain(*outputs)])
    return {f"validation_{target.score_name}": pooled, "validation_by_fold": [*map(score, rows, outputs)]}
