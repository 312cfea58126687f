"""Runs the encoder on the device, and brings its output back without leaving the device idle."""

from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import NamedTuple

import lightning
import torch

from emotion.data.audit import Audit
from emotion.pipeline.pipeline import Parts, Pipeline
from emotion.training.cache import Encoded, Piece
from emotion.training.datamodule import AudioBatch, Origin
from emotion.training.trainers import exit_if_terminated


class Returning(NamedTuple):
    """A batch's encodings on their way to the host."""

    origins: Sequence[Origin]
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
        #: For each utterance that still lacks pieces: those that have come, and whether each is unvoiced.
        self._unfinished: dict[int, dict[int, tuple[list[Piece], bool]]] = {}

    def predict_step(self, batch: AudioBatch) -> None:
        exit_if_terminated(self.trainer)
        versions = [_to_host(self.pipeline.encode(features)) for features in batch.versions]
        arrived = torch.cuda.current_stream().record_event() if self.device.type == "cuda" else None
        self._hand_over()
        self._returning = Returning(batch.origins, versions, arrived)

    def on_predict_end(self) -> None:
        self._hand_over()

    def _hand_over(self) -> None:
        if not self._returning:
            return
        (origins, versions, arrived), self._returning = self._returning, None
        if arrived:
            arrived.synchronize()
        pieces: list[list[Piece]] = [[] for _ in origins]
        for copy, parts in enumerate(versions):
            sequences = [
                sequence[:steps] for sequence, steps in zip(parts.sequences, parts.lengths.tolist(), strict=True)
            ]
            in_order = iter(sequences)
            for own, seconds, count in zip(
                pieces, parts.seconds.tolist(), parts.owners.bincount().tolist(), strict=True
            ):
                own.append(Piece(copy, seconds, list(islice(in_order, count))))
        for row, (index, number, count) in enumerate(origins):
            arrivals = self._unfinished.setdefault(index, {})
            arrivals[number] = pieces[row], row in versions[0].unvoiced
            if len(arrivals) == count:
                copies, unvoiced = zip(*map(self._unfinished.pop(index).get, range(count)), strict=True)
                self.keep(index, Encoded([*chain(*copies)], all(unvoiced), self.audit.clips[index]))


def _to_host(parts: Parts) -> Parts:
    """From CUDA this only queues a copy into pinned memory."""
    # The store reads float32, whatever another package's front end returns.
    tensors = parts.sequences.float(), parts.lengths, parts.owners, parts.seconds
    sequences, lengths, owners, seconds = (tensor.to("cpu", non_blocking=tensor.is_cuda) for tensor in tensors)
    return Parts(sequences, lengths, owners, seconds, parts.unvoiced)
