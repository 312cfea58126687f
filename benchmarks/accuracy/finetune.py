"""Fine-tuned beside frozen whisper-tiny, on the same unheard speakers: the first fold of each corpus."""

import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from benchmarks.harness import Row, data
from emotion import experiment
from emotion.data.splits import plan_folds
from emotion.training import Augmentation
from emotion.training.encoding import Preprocessing
from emotion.workflows import ranks
from emotion.workflows.building import build_manifest, build_pipeline, chosen_copies
from emotion.workflows.crossvalidation import CrossValidation
from emotion.workflows.run import Job
from emotion.workflows.run_folder import RunFolder
from emotion.workflows.settings import TrainSettings
from emotion.workflows.trainers import quiet_libraries

ENCODER = "frontend.name=openai/whisper-tiny"
#: About as many steps for each, which take most of an hour on a CPU.
EPOCHS = {"ravdess": 6, "cremad": 2}


def one_fold(overrides: Sequence[str], number: int = 0) -> str:
    """As `emotion train` does it, but without the other folds and the final fit."""
    settings, start = experiment.typed(experiment.compose("train", overrides), TrainSettings), time.process_time()
    manifest = build_manifest(settings)
    pipeline = build_pipeline(settings, manifest)
    preprocessing = Preprocessing(Augmentation(*chosen_copies(settings.augment, pipeline)))
    with tempfile.TemporaryDirectory() as scratch, quiet_libraries():
        job = Job(RunFolder(Path(scratch), settings, ""), ranks.placed(settings.trainer))
        with job.encoded(manifest, pipeline, settings, preprocessing, batch_size=settings.batch_size) as encoded:
            columns = encoded.corpus.columns
            fold = plan_folds(columns, settings.protocol).folds[number]
            result = CrossValidation(encoded, settings, job).run_fold("fold", fold)
    test = balanced_accuracy_score(columns.labels[fold.test], np.argmax(result.test_answers, 1))
    validation = balanced_accuracy_score(columns.labels[fold.validation], np.argmax(result.validation_outputs, 1))
    print(result.history, file=sys.stderr)
    cost = f"{time.process_time() - start:,.0f} CPU seconds"
    return f"UAR {100 * test:.1f} on {len(fold.test):,} clips (validation {100 * validation:.1f}), {cost}"


def compared(name: str) -> Iterator[Row]:
    for title, choice in (
        ("frozen", "frontend=whisper"),
        ("fine-tuned", f"experiment=finetune trainer.max_epochs={EPOCHS[name]}"),
    ):
        yield Row(f"{name}: whisper-tiny, {title}", one_fold([*data(name), *choice.split(), ENCODER]))


def run() -> Iterator[Row]:
    for name in EPOCHS:
        yield from compared(name)
