"""An epoch of the LSTM on EmoDB's whole utterances, against a plain Lightning script and against bare `nn.LSTM`."""

import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import pairwise

import lightning
import torch
import torchaudio
from lightning.pytorch.callbacks import LambdaCallback
from torch import Tensor, nn
from torch.utils.data import DataLoader

from benchmarks.harness import Row, best_times, corpus, speed_row, threads
from emotion.data.reading import read_utterance
from emotion.data.sources import load_manifest
from emotion.models import Model
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad
from emotion.training import Augmentation, GradientModule, SpeechDataModule
from emotion.workflows.trainers import quiet_libraries

#: One layer that reads every frame, so that bare `nn.LSTM` has the same recurrence to compute.
EVERY_FRAME = {"averaging": 0, "stacking": 1, "projection": 0, "pool_inputs": False, "crop": None}
UNITS, BATCH_SIZE, ROUNDS = 128, 32, 2


class PlainScript(lightning.LightningModule):
    """The same network, fed by torchaudio from waveforms that are already in memory."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model.train()
        framing = {"n_fft": 512, "win_length": 480, "hop_length": 80, "n_mels": 27}
        self.mfcc = torchaudio.transforms.MFCC(16000, n_mfcc=25, log_mels=True, melkwargs=framing)

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        waveforms, lengths, targets = batch
        scores = self.model(self.mfcc(waveforms).transpose(1, 2), lengths // 80 + 1)
        return nn.functional.cross_entropy(scores, targets)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


def quiet_trainer(**arguments: object) -> lightning.Trainer:
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    return lightning.Trainer(devices=1, **quiet, **arguments)


def plain_epoch(model: Model, waveforms: list[Tensor], targets: Tensor) -> None:
    def collate(indices: list[int]) -> tuple[Tensor, Tensor, Tensor]:
        return *pad([waveforms[index] for index in indices]), targets[indices]

    loader = DataLoader(range(len(waveforms)), BATCH_SIZE, shuffle=True, collate_fn=collate)
    quiet_trainer(accelerator="cpu", max_epochs=1).fit(PlainScript(model), loader)


def epoch_seconds(data: SpeechDataModule, rounds: int, **arguments: object) -> float:
    """The best time from the end of one epoch to the end of the next."""
    ends: list[float] = []
    clock = LambdaCallback(on_train_epoch_end=lambda *_: ends.append(time.perf_counter()))
    quiet_trainer(max_epochs=rounds + 1, callbacks=[clock], **arguments).fit(GradientModule(data.pipeline), data)
    return min(later - earlier for earlier, later in pairwise(ends))


def bare_epoch(
    data: SpeechDataModule, units: int, batch_size: int, device: str, dtype: torch.dtype
) -> Callable[[], None]:
    """Forward and backward over as many frames, in batches without padding that are already on the device."""
    examples = data.corpus.examples(data.corpus.everything)
    batches = round(len(examples.lengths) / batch_size)
    frames, width = round(int(examples.lengths.sum()) / (batches * batch_size)), examples.sequences[0].shape[1]
    lstm = nn.LSTM(width, units, device=device, dtype=dtype)
    inputs, gradient = (torch.randn(frames, batch_size, size, device=device, dtype=dtype) for size in (width, units))

    def epoch() -> None:
        for _ in range(batches):
            lstm(inputs)[0].backward(gradient)

    return epoch


def run() -> Iterator[Row]:
    manifest = load_manifest({"kind": "emodb", "path": corpus("emodb")})
    model = {"kind": "lstm", "units": UNITS, "batch_size": BATCH_SIZE, **EVERY_FRAME}
    # Untrimmed, so that every contender has the same audio.
    pipeline = Pipeline(labels=manifest.labels, frontend={"kind": "mfcc"}, model=model, level=False)
    waveforms = [torch.from_numpy(read_utterance(utterance, pipeline.frontend)[0]) for utterance in manifest.utterances]
    with threads(1), quiet_libraries(), tempfile.TemporaryDirectory() as cache:
        data = SpeechDataModule(manifest, pipeline, fold=None, augmentation=Augmentation(), cache_dir=cache)
        ours = epoch_seconds(data, ROUNDS, accelerator="cpu")
        plain, floor = best_times(
            lambda: plain_epoch(pipeline.untrained_model(), waveforms, torch.from_numpy(data.corpus.columns.labels)),
            bare_epoch(data, UNITS, BATCH_SIZE, "cpu", torch.float32),
            rounds=ROUNDS,
        )
    what = f"An epoch of {UNITS} units on EmoDB's MFCC frames, one thread, against"
    yield speed_row(f"{what} a plain Lightning script", ours, plain)
    yield speed_row(f"{what} bare nn.LSTM", ours, floor)
