"""Runs the encoder on the device, and brings its output back without leaving the device idle."""

from collections.abc import Callable
from typing import NamedTuple

import lightning
import numpy as np
import torch
from torch import Tensor

from emotion.data.audit import Audit
from emotion.pipeline.pipeline import Parts, Pipeline
from emotion.training.cache import Encoded
from emotion.training.datamodule import AudioBatch
from emotion.training.trainers import exit_if_terminated


class Returning(NamedTuple):
    """A batch's encodings on their way to the host."""

    indices: np.ndarray
    versions: list[Parts]
    arrived: torch.cuda.Event | None


class EncodingModule(lightning.LightningModule):
    """Hands every utterance's encoding to `keep`, one batch late: the host stores a batch while a GPU does the next."""

    def __init__(self, pipeline: Pipeline, audit: Audit, keep: Callable[[int, Encoded], None]) -> None:
        super().__init__()
        self.pipeline = pipeline
        self.audit = audit
        self.keep = keep
        self._returning: Returning | None = None

    def predict_step(self, batch: AudioBatch) -> None:
        exit_if_terminated(self.trainer)
        versions = [_to_host(self.pipeline.encode(features)) for features in batch.versions]
        arrived = torch.cuda.current_stream().record_event() if self.device.type == "cuda" else None
        self._hand_over()
        self._returning = Returning(batch.indices, versions, arrived)

    def on_predict_end(self) -> None:
        self._hand_over()

    def _hand_over(self) -> None:
        if not self._returning:
            return
        (indices, versions, arrived), self._returning = self._returning, None
        if arrived:
            arrived.synchronize()
        sequences: list[list[Tensor]] = [[] for _ in indices]
        for parts in versions:
            for sequence, steps, owner in zip(
                parts.sequences, parts.lengths.tolist(), parts.owners.tolist(), strict=True
            ):
                sequences[owner].append(sequence[:steps])
        originals, unvoiced = torch.bincount(versions[0].owners).tolist(), set(versions[0].unvoiced)
        for owner, index in enumerate(indices.tolist()):
            self.keep(index, Encoded(sequences[owner], originals[owner], owner in unvoiced, self.audit.clips[index]))


def _to_host(parts: Parts) -> Parts:
    """From CUDA this only queues a copy into pinned memory."""
    # The store reads float32, whatever another package's front end returns.
    tensors = parts.sequences.float(), parts.lengths, parts.owners
    sequences, lengths, owners = (tensor.to("cpu", non_blocking=tensor.is_cuda) for tensor in tensors)
    return Parts(sequences, lengths, owners, parts.unvoiced)
