"""The frozen work: every utterance through the front end and the encoder, once."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import torch

from emotion.data.audit import Audit
from emotion.data.background import read_ahead
from emotion.data.manifest import Manifest
from emotion.data.protocols import Columns
from emotion.data.reading import read_utterance
from emotion.errors import require
from emotion.frontends.precomputed import Precomputed
from emotion.inference.lengths import Lengths
from emotion.pipeline.pipeline import Pipeline
from emotion.progress import progress_bar
from emotion.training import ranks
from emotion.training.cache import Cache, Encoded
from emotion.training.datamodule import Feed, UtteranceStream
from emotion.training.encoding_module import EncodingModule
from emotion.training.settings import CorpusSettings
from emotion.training.store import Store, StoredExamples
from emotion.training.trainers import chosen_device, placed_trainer, stoppable

#: How much of its encodings a rank sends to the others at once.
PARCEL_BYTES = 32_000_000


@dataclass(frozen=True)
class EncodedCorpus:
    """The usable utterances of a manifest, numbered from 0, with their encodings."""

    audit: Audit
    store: Store
    unvoiced: int
    seed: int

    @cached_property
    def manifest(self) -> Manifest:
        return self.audit.usable_manifest()

    @cached_property
    def digests(self) -> list[str]:
        return self.audit.digests()

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.manifest, self.digests, self.seed, self.audit.overlaps)

    @cached_property
    def _listed(self) -> np.ndarray:
        return np.array(self.audit.usable)

    def examples(self, utterances: np.ndarray, copies: bool = False) -> StoredExamples:
        """With `copies`, augmented copies come too."""
        return self.store.examples(self._listed[utterances].tolist(), self.columns.labels[utterances], copies)

    def seconds(self, utterances: np.ndarray) -> np.ndarray:
        return np.array([self.audit.clips[index].seconds for index in self._listed[utterances].tolist()])

    def lengths(self, training: np.ndarray) -> Lengths:
        """How a model of these utterances cuts long recordings."""
        return Lengths.like(self.seconds(training), self.examples(training).seconds.numpy())

    def summaries(self, utterances: np.ndarray) -> np.ndarray:
        """[utterances, size]: the mean of each one's encoded frames."""
        rows = (self.store.summary(index).numpy() for index in self._listed[utterances].tolist())
        return np.fromiter(rows, (np.float32, self.store.width), len(utterances))

    def notes(self) -> list[str]:
        notes = self.audit.cautions()
        if self.unvoiced:
            notes.append(f"{self.unvoiced:,} utterances have no voiced part and were taken whole.")
        return notes


@contextmanager
def encoded_corpus(
    manifest: Manifest, pipeline: Pipeline, settings: CorpusSettings, feed: Feed | None = None
) -> Iterator[EncodedCorpus]:
    """Audit and encode a corpus in one pass, taking from the cache what is there. Each rank does a share."""
    sizes, rank = ranks.gather(len(manifest.utterances)), ranks.current()
    require(len(set(sizes)) == 1, f"The machines see different data: {min(sizes):,} to {max(sizes):,} utterances.")
    share = range(rank.number, len(manifest.utterances), rank.count)
    audit, unvoiced, feed = Audit(manifest), set(), feed or Feed()
    cache = Cache(settings.cache_folder, settings.cache_gigabytes, pipeline, feed.fingerprint)
    with closing(Store(settings.cache_folder)) as store:

        def keep(index: int, encoded: Encoded) -> None:
            audit.clips[index] = encoded.clip
            store.add(index, encoded)
            if encoded.unvoiced:
                unvoiced.add(index)

        with progress_bar("Encoding", len(share)) as advance, closing(cache):

            def keep_new(index: int, encoded: Encoded) -> None:
                cache.put(manifest.utterances[index], encoded)
                keep(index, encoded)
                advance(1)

            wanted = []
            for index, cached in read_ahead(lambda index: (index, cache.get(manifest.utterances[index])), share):
                if cached:
                    keep(index, cached)
                    advance(1)
                else:
                    wanted.append(index)
            if wanted:
                trainer = placed_trainer(chosen_device(settings.trainer))
                module = EncodingModule(pipeline, audit, keep_new)
                stream = UtteranceStream(audit, wanted, pipeline, feed, settings.skip_bad_files)
                with stoppable(trainer):
                    trainer.predict(module, datamodule=stream, return_predictions=False)
        for causes in ranks.gather(audit.causes):
            audit.causes.update(causes)
        if rank.count > 1 and (settings.skip_bad_files or not audit.causes):
            own = ((index, Encoded(store.get(index), index in unvoiced, audit.clips[index])) for index in audit.usable)
            for index, encoded in _exchanged(own):
                keep(index, encoded)
        audit.require_usable(settings.skip_bad_files)
        yield EncodedCorpus(audit, store, len(unvoiced), settings.seed)


def _exchanged(own: Iterator[tuple[int, Encoded]]) -> Iterator[tuple[int, Encoded]]:
    """Send this rank's encodings to the others and yield theirs, a parcel at a time."""
    while True:
        parcel, size = [], 0
        while size < PARCEL_BYTES and (item := next(own, None)):
            parcel.append(item)
            size += sum(sequence.nbytes for piece in item[1].pieces for sequence in piece.sequences)
        parcels = ranks.gather(parcel)
        if not any(parcels):
            return
        del parcels[ranks.current().number]
        yield from chain.from_iterable(parcels)


@contextmanager
def scaled_for(
    training: np.ndarray, corpus: EncodedCorpus, pipeline: Pipeline, settings: CorpusSettings
) -> Iterator[EncodedCorpus]:
    """The corpus as it is or, for sequences in unknown units, encoded anew with the training utterances' scaling."""
    frontend = pipeline.frontend
    if not isinstance(frontend, Precomputed):
        yield corpus
        return
    sequences = (read_utterance(corpus.manifest.utterances[index], frontend)[0] for index in training)
    frontend.fit_scaling(map(torch.from_numpy, sequences))
    with ExitStack() as stack:
        # The other ranks may be at other folds.
        with ranks.alone():
            scaled = stack.enter_context(encoded_corpus(corpus.manifest, pipeline, settings))
        yield scaled
