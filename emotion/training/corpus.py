"""A corpus after its one pass of decoding: what was usable, and where its encodings lie."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from lightning.fabric.strategies import Strategy as FabricStrategy
from lightning.pytorch.strategies import Strategy

from emotion.data.adaptation import speaker_offsets
from emotion.data.audit import Audit
from emotion.data.background import read_ahead
from emotion.data.batching import POOLED_BATCHES, batch_seconds
from emotion.data.manifest import Manifest, Utterance
from emotion.data.protocols import Columns
from emotion.errors import require
from emotion.inference.lengths import Lengths
from emotion.inference.model_file import SavedModel
from emotion.inference.speech_corpus import is_speech_corpus
from emotion.pipeline.pipeline import Pipeline
from emotion.progress import progress_bar
from emotion.training.cache import SCRATCH, Cache, Entry, fingerprint
from emotion.training.encoding import Decoded, Preprocessing, encode
from emotion.training.examples import StoredExamples, StoredSequences
from emotion.training.scoring import typical_frame

#: The device of this process, and its way to the other ranks.
Placement = Strategy | FabricStrategy


@dataclass(frozen=True)
class CorpusOptions:
    """`conf/shared/corpus.yaml` says what each setting means."""

    cache_dir: Path
    cache_gigabytes: float
    skip_bad_files: bool
    batch_seconds: float | None
    seed: int


class EncodedCorpus:
    """The usable utterances of a manifest, numbered from 0, with the output of the pipeline's frozen prefix."""

    def __init__(
        self,
        manifest: Manifest,
        pipeline: Pipeline,
        preprocessing: Preprocessing,
        options: CorpusOptions,
        placement: Placement,
    ) -> None:
        """Audit and encode in one pass, taking from the cache what is there. Every rank must call this."""
        self.audit, self.pipeline, self.preprocessing, self.options = Audit(manifest), pipeline, preprocessing, options
        self._entries: dict[int, Entry] = {}
        size, scratch = placement.broadcast((len(manifest.utterances), SCRATCH + uuid.uuid4().hex[:16]))
        require(size == len(manifest.utterances), "The machines see different data. Give them all the same files.")
        name = fingerprint(pipeline, preprocessing.fingerprint) if options.cache_gigabytes else scratch
        self.cache = Cache(options.cache_dir, name)
        was_training = pipeline.training
        try:
            pipeline.eval()
            self._fill_in_turns(placement)
            pipeline.train(was_training)
            self.audit.require_usable(options.skip_bad_files)
        except BaseException:
            self.cache.close()
            raise
        self.manifest, self.digests = self.audit.usable_manifest(), self.audit.digests()
        self.columns = Columns.of(self.manifest, self.digests, options.seed, self.audit.overlaps)
        self.everything = np.arange(len(self.digests))
        entries = [self._entries[index] for index in self.audit.usable]
        self.seconds = np.array([entry.clip.seconds for entry in entries])
        self._sequences = StoredSequences.of(entries)
        self.truth, self._shares = pipeline.target.truth(self.manifest), pipeline.target.shares(self.manifest)
        self.offsets: Sequence[np.ndarray] = ()

    def examples(self, utterances: np.ndarray, adapted: bool = True) -> StoredExamples:
        """These utterances and their copies, in the corpus's order."""
        sequences = self._sequences[np.isin(self._sequences.rows["utterance"], utterances)]
        own, corpora = sequences.rows["utterance"].copy(), torch.from_numpy(self.columns.corpora)
        return StoredExamples.of(
            replace(sequences, offsets=self.offsets if adapted else ()),
            self.truth[own],
            shares=None if self._shares is None else self._shares[own],
            corpora=corpora[own] if corpora.any() else None,
        )

    def adapt(self, reference: np.ndarray | None = None) -> None:
        """From now on, move each speaker's mean frame to the reference."""
        require(any(self.columns.voices), f"adapt=speakers needs the speakers' names. {self.manifest.advice}")
        require(not self.pipeline.frontend.learns_by_gradients, "adapt=speakers needs a frozen front end.")
        fits = reference is None or reference.shape == (self._sequences.width,)
        require(fits, "The model's typical frame is damaged.")
        sequences = self._sequences[self._sequences.rows["copy"] == 0]
        edges = np.searchsorted(sequences.rows["utterance"], np.arange(len(self.everything) + 1))
        means = (torch.cat([*sequences[first:last]]).mean(0).numpy() for first, last in pairwise(edges))
        self.offsets = speaker_offsets(means, self.columns.voices, reference)

    def lengths(self, training: np.ndarray) -> Lengths:
        """How a model of these utterances cuts long recordings."""
        return Lengths.like(self.seconds[training], self.examples(training).originals().piece_seconds())

    def is_speech(self, training: np.ndarray) -> bool:
        utterances = [self.manifest.utterances[index] for index in training]
        return self.pipeline.takes_audio and is_speech_corpus(utterances, self.pipeline.frontend)

    def saved_model(self, pipeline: Pipeline, known: np.ndarray) -> SavedModel:
        """The pipeline with what its file records of the utterances that it has learned from."""
        digests, sketch = frozenset(self.digests[index] for index in known), self.audit.sketch(known.tolist())
        typical = typical_frame(pipeline, self.examples(known, adapted=False).originals())
        return SavedModel(
            pipeline, digests, self.manifest.synthetic, self.is_speech(known), self.lengths(known), sketch, typical
        )

    def notes(self) -> list[str]:
        notes = self.audit.cautions()
        if unvoiced := sum(entry.unvoiced for entry in self._entries.values()):
            notes.append(f"{unvoiced:,} utterances have no voiced part and were taken whole.")
        return notes

    def _fill_in_turns(self, placement: Placement) -> None:
        """Each rank encodes a share. Machines without a common cache then encode the rest, again in shares."""
        utterances, audit = self.audit.manifest.utterances, self.audit
        rank, ranks = getattr(placement, "global_rank", 0), getattr(placement, "world_size", 1)
        local_rank, local_ranks = getattr(placement, "local_rank", 0), getattr(placement, "num_processes", 1)
        with progress_bar("Encoding", len(utterances), shown=rank == 0) as advance:
            for first, stride, last_turn in ((rank, ranks, False), (local_rank, local_ranks, False), (0, 1, True)):
                share = sorted(set(range(first, len(utterances), stride)) - audit.clips.keys() - audit.causes.keys())
                for index, entry in read_ahead(lambda index: (index, self.cache.get(utterances[index])), share):
                    if entry:
                        self._entries[index], audit.clips[index] = entry, entry.clip
                        advance(1)
                wanted = [index for index in share if index not in self._entries]
                # A file's repeats wait for a later turn, which finds its entry.
                distinct = {self.cache.path(utterances[index]): index for index in reversed(wanted)}
                for index, entry in self._encoded(wanted if last_turn else [*distinct.values()], placement.root_device):
                    self._entries[index] = entry
                    advance(1)
                placement.barrier()

    def _encoded(self, wanted: Sequence[int], device: torch.device) -> Iterator[tuple[int, Entry]]:
        audit, pipeline, utterances = self.audit, self.pipeline, self.audit.manifest.utterances
        seconds = self.options.batch_seconds or batch_seconds(device, pipeline.frontend, pipeline.model.encoder)
        order = sorted(wanted, key=lambda index: (_likely_length(utterances[index]), -index), reverse=True)
        # After a fault that will stop the run, the rest is only read, so that the list of faults comes soon.
        decoded = (
            Decoded(index, int(audit.clips[index].digest, 16), samples)
            for index, samples in audit.read(order, pipeline.frontend, POOLED_BATCHES * seconds)
            if self.options.skip_bad_files or not audit.causes
        )
        encoded = encode(decoded, pipeline.to(device), self.preprocessing, device, seconds) if wanted else ()
        return read_ahead(
            lambda each: (each[0], self.cache.put(utterances[each[0]], each[1], audit.clips[each[0]])), encoded
        )


def _likely_length(utterance: Utterance) -> float:
    """An order that brings utterances of similar length together before any is decoded."""
    if utterance.end is not None:
        return utterance.end - (utterance.start or 0)
    with suppress(OSError):
        return utterance.path.stat().st_size
    # A missing file goes first, before work is spent on a run that it will stop.
    return float("inf")
