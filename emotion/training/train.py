"""`emotion train`: cross-validate, then fit on all the data and save the model."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from emotion.data.splits import Fold
from emotion.evaluation.metrics import overall
from emotion.inference.model_file import SavedModel, save_model
from emotion.inference.speech import is_speech_corpus
from emotion.training import ranks
from emotion.training.augmentation import Augmentation
from emotion.training.building import build_manifest, build_pipeline
from emotion.training.check import plan_training
from emotion.training.crossvalidation import CrossValidation, FoldResult
from emotion.training.datamodule import Feed
from emotion.training.encoding import encoded_corpus, scaled_for
from emotion.training.folds import run_folds
from emotion.training.monitor import Monitor
from emotion.training.run import Run, write_results
from emotion.training.run_folder import RunFolder
from emotion.training.scenes import Recorded
from emotion.training.settings import TrainSettings
from emotion.training.trainers import chosen_device


def train(settings: TrainSettings, folder: RunFolder) -> Run | None:
    """Of several ranks, only the leader has a result."""
    device = chosen_device(settings.trainer)
    manifest = build_manifest(settings)
    # A protocol that cannot work is refused before any audio is decoded.
    plan_training(manifest, [*map(str, range(len(manifest.utterances)))], settings)
    pipeline = build_pipeline(settings, manifest, manifest.labels)
    augment = settings.augment
    recorded = Recorded.read(augment.noise, augment.rooms, pipeline.frontend.sample_rate)
    feed = Feed(Augmentation(augment.speeds or (), augment.copies or 0, recorded))

    with encoded_corpus(manifest, pipeline, settings, feed) as corpus:
        plan = plan_training(corpus.manifest, corpus.digests, settings, manifest.labels, corpus.audit.overlaps)
        folder.begin(corpus.manifest, corpus.digests, recorded.digest.encode())
        everything = np.arange(len(corpus.digests))
        with closing(Monitor(folder.path / "tensorboard")) as monitor:
            study = CrossValidation(pipeline, corpus, settings, folder, monitor, device)
            results = run_folds(study, plan.folds)
            if not ranks.leading():
                return None
            with scaled_for(everything, corpus, pipeline, settings) as scaled:
                metrics = write_results(
                    folder,
                    corpus,
                    tested=[fold.test for fold in plan.folds],
                    probabilities=np.concatenate([result.test_probabilities for result in results]),
                    familiar=[flag for result in results for flag in result.test_familiar],
                    curves=_curves(results),
                    labels=pipeline.labels,
                    vectors=scaled.summaries,
                    protocol=plan.description,
                    shares_speakers=plan.shares_speakers,
                    is_test=True,
                    notes=[*corpus.notes(), *plan.notes],
                    validation_uar=_validation_uar(corpus.columns.labels, plan.folds, results),
                )
            monitor.log_result(metrics, folder.record["settings"])

    run = Run(folder.path, metrics)
    speech = pipeline.takes_audio and is_speech_corpus(corpus.manifest.utterances, pipeline.frontend)
    saved = SavedModel(
        pipeline,
        frozenset(corpus.digests),
        manifest.synthetic,
        speech,
        corpus.lengths(everything),
        corpus.audit.sketch(),
    )
    save_model(run.model_path, saved)
    folder.finish(metrics)
    return run


def _curves(results: Sequence[FoldResult]) -> dict[str, dict[int, list[float]]]:
    curves: dict[str, dict[int, list[float]]] = {}
    for fold, result in enumerate(results):
        for figure, values in result.curves.items():
            curves.setdefault(figure, {})[fold] = values
    return curves


def _validation_uar(labels: np.ndarray, folds: Sequence[Fold], results: Sequence[FoldResult]) -> float | None:
    truth = labels[np.concatenate([fold.validation for fold in folds])]
    correct = truth == np.concatenate([result.validation_predicted for result in results])
    return overall(np.bincount(truth, correct), np.bincount(truth))["uar"] if len(truth) else None
