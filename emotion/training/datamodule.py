"""Streams a corpus's utterances to the device, and through the front end there."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import lightning
import numpy as np
import torch
from torch import Tensor

from emotion.data.audit import Audit
from emotion.data.background import side_by_side
from emotion.data.batching import POOLED_BATCHES, batch_seconds, stream_batches
from emotion.data.manifest import Utterance
from emotion.pipeline.pipeline import Parts, Pipeline
from emotion.ragged import pad
from emotion.training.augmentation import change_speed


@dataclass
class AudioBatch:
    #: Each utterance's index in the manifest.
    indices: np.ndarray
    waveforms: Tensor
    lengths: Tensor
    #: The features of the utterances as they are, then at each changed speed. They are made on the device.
    versions: Sequence[Parts] = ()


class UtteranceStream(lightning.LightningDataModule):
    """Decodes the wanted utterances ahead of their use, and records in the audit what it finds."""

    def __init__(
        self,
        audit: Audit,
        wanted: Sequence[int],
        pipeline: Pipeline,
        speeds: Sequence[float],
        skip_bad_files: bool,
    ) -> None:
        super().__init__()
        self.audit = audit
        self.wanted = wanted
        self.pipeline = pipeline
        self.speeds = speeds
        self.skip_bad_files = skip_bad_files

    def predict_dataloader(self) -> Iterator[AudioBatch]:
        assert self.trainer
        device = self.trainer.strategy.root_device
        seconds = batch_seconds(device, self.pipeline.frontend)
        budget = seconds * self.pipeline.frontend.sample_rate
        groups = stream_batches(self._decoded(POOLED_BATCHES * seconds), lambda item: len(item[1]), budget)
        if device.type == "cpu":
            # With no transfer to wait for, the next batches' features are made while this one is encoded and stored.
            yield from side_by_side(lambda group: self._with_features(_padded(group)), groups)
        else:
            yield from map(_padded, groups)

    def transfer_batch_to_device(self, batch: AudioBatch, device: torch.device, dataloader_idx: int) -> AudioBatch:
        """A GPU copies a batch on a stream of its own, while it still computes the batch before."""
        if device.type != "cuda":
            return super().transfer_batch_to_device(batch, device, dataloader_idx)
        pinned = batch.waveforms.pin_memory(), batch.lengths.pin_memory()
        with torch.cuda.stream(self._copying):
            waveforms, lengths = (tensor.to(device, non_blocking=True) for tensor in pinned)
        computing = torch.cuda.current_stream()
        computing.wait_stream(self._copying)
        for tensor in (waveforms, lengths):
            tensor.record_stream(computing)
        return AudioBatch(batch.indices, waveforms, lengths)

    def on_after_batch_transfer(self, batch: AudioBatch, dataloader_idx: int) -> AudioBatch:
        return batch if batch.versions else self._with_features(batch)

    def _with_features(self, batch: AudioBatch) -> AudioBatch:
        shortest = self.pipeline.frontend.shortest
        copies = (change_speed(batch.waveforms, batch.lengths, speed, shortest) for speed in self.speeds)
        versions = [self.pipeline.features(*version) for version in [(batch.waveforms, batch.lengths), *copies]]
        return replace(batch, versions=versions)

    @cached_property
    def _copying(self) -> torch.cuda.Stream:
        return torch.cuda.Stream()

    def _decoded(self, seconds_ahead: float) -> Iterator[tuple[int, Tensor]]:
        utterances = self.audit.manifest.utterances
        order = sorted(self.wanted, key=lambda index: _likely_length(utterances[index]), reverse=True)
        for index, samples in self.audit.read(order, self.pipeline.frontend, seconds_ahead):
            # After a fault that will stop the run, the rest is only read, so that the list of faults comes soon.
            if self.skip_bad_files or not self.audit.causes:
                yield index, torch.from_numpy(samples)


def _padded(group: Sequence[tuple[int, Tensor]]) -> AudioBatch:
    indices, samples = zip(*group, strict=True)
    return AudioBatch(np.array(indices), *pad(samples))


def _likely_length(utterance: Utterance) -> float:
    """An order that brings utterances of similar length together before any is decoded."""
    if utterance.end is not None:
        return utterance.end - (utterance.start or 0)
    with suppress(OSError):
        return utterance.path.stat().st_size
    # A missing file goes first, before work is spent on a run that it will stop.
    return float("inf")
