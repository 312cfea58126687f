"""The callbacks by which gradient training chooses its epoch, and resumes as if it had never stopped."""

import io
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import Callback, ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from emotion.files import write_atomically

#: By how many standard errors an epoch's score may fall short of the best.
TOLERANCE = 2.0


class LatestGoodEpoch(ModelCheckpoint):
    """Keeps the latest epoch whose score is not clearly below the best so far. A stopped fit resumes from it.

    The highest of many noisy scores is mostly luck, and later epochs, with their smaller steps, are usually better.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path.parent, path.stem, enable_version_counter=False, save_on_train_epoch_end=True)

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        scores = [metrics.get(module.selection_score, 0) for metrics in module.history]
        error = float(trainer.callback_metrics.get(f"{module.selection_score}_error", 0))
        if trainer.strategy.broadcast(scores[-1] >= max(scores) - TOLERANCE * error):
            super().on_train_epoch_end(trainer, module)


class SeedEachEpoch(Callback):
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: lightning.Trainer, module: Any) -> None:
        seeds = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        torch.manual_seed(seeds.generate_state(1)[0])


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes checkpoints atomically. Lightning's own draft may lie on another file system, where a move is a copy."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := io.BytesIO())
        write_atomically(Path(path), content.getvalue())
