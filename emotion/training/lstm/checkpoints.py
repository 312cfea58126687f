"""Keeps an unfinished fit on disk."""

import time
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from emotion.files import atomically

#: The most of a fit's time that goes into saving it.
TIME_SHARE = 0.01


class ThriftyCheckpoint(Checkpoint):
    """Saves after the first epoch, and then after any by which enough work has been done to be worth it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._due = -float("inf")

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        start = time.monotonic()
        if trainer.strategy.broadcast(start >= self._due):
            trainer.save_checkpoint(self.path, weights_only=False)
            self._due = start + (time.monotonic() - start) / TIME_SHARE


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own draft lies in the temporary folder, from which a move to another file system is a copy."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomically(Path(path)) as draft:
            torch.save(checkpoint, draft)
