"""An epoch of the LSTM on a GPU, through the DataModule, against bare cuDNN on as many frames of generated voices."""

import tempfile
from collections.abc import Iterator

import torch

from benchmarks.components.lstm import EVERY_FRAME, bare_epoch, epoch_seconds
from benchmarks.gpu.gpu_reservoir import awaited
from benchmarks.harness import Row, best_times, speed_row
from emotion.data.sources import load_manifest
from emotion.devices import cuda_works
from emotion.pipeline.pipeline import Pipeline
from emotion.training import Augmentation, SpeechDataModule
from emotion.workflows.trainers import quiet_libraries

DEMO = {"kind": "demo", "speakers": 32, "clips": 32, "seconds": 3}
UNITS, ROUNDS = 350, 3


def compared(device: str, demo: dict[str, object]) -> Iterator[Row]:
    precision, dtype = ("16-mixed", torch.float16) if device == "cuda" else ("32-true", torch.float32)
    with tempfile.TemporaryDirectory() as cache, quiet_libraries():
        manifest = load_manifest(demo, cache)
        for batch_size in 32, 256:
            model = {"kind": "lstm", "units": UNITS, "batch_size": batch_size, **EVERY_FRAME}
            pipeline = Pipeline(labels=manifest.labels, frontend={"kind": "lyon"}, model=model)
            data = SpeechDataModule(manifest, pipeline, fold=None, augmentation=Augmentation(), cache_dir=cache)
            ours = epoch_seconds(data, ROUNDS, accelerator=device, precision=precision)
            bare = bare_epoch(data, UNITS, batch_size, device, dtype)
            (floor,) = best_times(awaited(bare), rounds=ROUNDS)
            yield speed_row(f"An epoch of {UNITS} units against bare cuDNN, batches of {batch_size}", ours, floor)


def run() -> Iterator[Row]:
    if cuda_works():
        yield from compared("cuda", DEMO)
    else:
        yield Row("An LSTM epoch against bare cuDNN", "skipped: no CUDA device")
