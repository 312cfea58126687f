"""DataModules of small labelled sequences, and Trainers that keep quiet."""

import lightning
import numpy as np

from emotion.data.manifest import Manifest, Utterance
from emotion.pipeline.pipeline import Pipeline
from emotion.training import SpeechDataModule


def datamodule(folder, model, sequences, targets, splits=None, **options):
    """Without `splits`, everything is for training."""
    utterances = []
    for number, (sequence, target) in enumerate(zip(sequences, targets, strict=True)):
        np.save(path := folder / f"{number}.npy", sequence.numpy())
        utterances.append(Utterance(path, str(target), str(number), split=splits and splits[number]))
    frontend = {"kind": "precomputed", "columns": sequences[0].shape[1]}
    pipeline = Pipeline(labels=["0", "1", "2"], frontend=frontend, model=model)
    division = {"protocol": {"kind": "given"}} if splits else {"fold": None}
    return SpeechDataModule(Manifest("made up", tuple(utterances)), pipeline, cache_dir=folder, **division, **options)


def trainer(**arguments):
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    return lightning.Trainer(**quiet | {"accelerator": "cpu", "devices": 1, "max_epochs": 4} | arguments)
