"""Streams a corpus's utterances to the device, and through the front end there."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import lightning
import numpy as np
import torch
from torch import Tensor

from emotion.data.audit import Audit
from emotion.data.background import read_ahead, side_by_side
from emotion.data.batching import POOLED_BATCHES, batch_seconds, stream_batches
from emotion.data.manifest import Utterance
from emotion.inference.cutting import Cutter
from emotion.inference.lengths import Lengths
from emotion.inference.speech import LIKELY, POSSIBLE
from emotion.pipeline.pipeline import Parts, Pipeline
from emotion.ragged import pad
from emotion.training.augmentation import Augmentation

CUT_AHEAD = 8


@dataclass(frozen=True)
class Feed:
    """How utterances are cut and copied before the pipeline."""

    augmentation: Augmentation = field(default_factory=Augmentation)
    lengths: Lengths = field(default_factory=Lengths)
    #: Whether long recordings are cut to their speech, or to any sound. None: to their speech if they have any.
    speech: bool | None = None

    @property
    def fingerprint(self) -> str:
        return f"{self.augmentation.fingerprint} {self.lengths} {self.speech}"

    def cut(self, samples: np.ndarray, pipeline: Pipeline) -> list[np.ndarray]:
        if not pipeline.takes_audio:
            return [samples]
        frontend = pipeline.frontend
        cutter = Cutter(self.lengths, frontend.sample_rate, frontend.shortest, self.speech is not False)
        return cutter.cut(samples, LIKELY if self.speech is None else POSSIBLE)


class Origin(NamedTuple):
    """Which piece of how many, of the utterance at which index in the manifest."""

    utterance: int
    piece: int
    pieces: int


@dataclass
class AudioBatch:
    origins: Sequence[Origin]
    waveforms: Tensor
    lengths: Tensor
    #: The features of the pieces as they are, then of each copy. They are made on the device.
    versions: Sequence[Parts] = ()


class UtteranceStream(lightning.LightningDataModule):
    """Decodes and cuts the wanted utterances ahead of their use, and records in the audit what it finds."""

    def __init__(
        self,
        audit: Audit,
        wanted: Sequence[int],
        pipeline: Pipeline,
        feed: Feed,
        skip_bad_files: bool,
    ) -> None:
        super().__init__()
        self.audit = audit
        self.wanted = wanted
        self.pipeline = pipeline
        self.feed = feed
        self.skip_bad_files = skip_bad_files

    def predict_dataloader(self) -> Iterator[AudioBatch]:
        assert self.trainer
        device = self.trainer.strategy.root_device
        seconds = batch_seconds(device, self.pipeline.frontend)
        budget = seconds * self.pipeline.frontend.sample_rate
        pieces = chain.from_iterable(read_ahead(self._cut, self._decoded(POOLED_BATCHES * seconds), CUT_AHEAD))
        groups = stream_batches(pieces, lambda item: len(item[1]), budget)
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
        return AudioBatch(batch.origins, waveforms, lengths)

    def on_after_batch_transfer(self, batch: AudioBatch, dataloader_idx: int) -> AudioBatch:
        return batch if batch.versions else self._with_features(batch)

    def _with_features(self, batch: AudioBatch) -> AudioBatch:
        pipeline, frontend = self.pipeline, self.pipeline.frontend
        trimmed = pipeline.trim(batch.waveforms, batch.lengths)
        seeds = [(int(self.audit.clips[origin.utterance].digest, 16), origin.piece) for origin in batch.origins]
        copies = self.feed.augmentation.copies(trimmed, seeds, frontend.sample_rate, frontend.shortest)
        versions = [pipeline.features_of_trimmed(*trimmed), *(pipeline.features(*copy) for copy in copies)]
        return replace(batch, versions=versions)

    @cached_property
    def _copying(self) -> torch.cuda.Stream:
        return torch.cuda.Stream()

    def _decoded(self, seconds_ahead: float) -> Iterator[tuple[int, np.ndarray]]:
        utterances = self.audit.manifest.utterances
        order = sorted(self.wanted, key=lambda index: _likely_length(utterances[index]), reverse=True)
        for index, samples in self.audit.read(order, self.pipeline.frontend, seconds_ahead):
            # After a fault that will stop the run, the rest is only read, so that the list of faults comes soon.
            if self.skip_bad_files or not self.audit.causes:
                yield index, samples

    def _cut(self, decoded: tuple[int, np.ndarray]) -> list[tuple[Origin, Tensor]]:
        index, samples = decoded
        pieces = self.feed.cut(samples, self.pipeline)
        return [(Origin(index, number, len(pieces)), torch.from_numpy(piece)) for number, piece in enumerate(pieces)]


def _padded(group: Sequence[tuple[Origin, Tensor]]) -> AudioBatch:
    origins, samples = zip(*group, strict=True)
    return AudioBatch(origins, *pad(samples))


def _likely_length(utterance: Utterance) -> float:
    """An order that brings utterances of similar length together before any is decoded."""
    if utterance.end is not None:
        return utterance.end - (utterance.start or 0)
    with suppress(OSError):
        return utterance.path.stat().st_size
    # A missing file goes first, before work is spent on a run that it will stop.
    return float("inf")
