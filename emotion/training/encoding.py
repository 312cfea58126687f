"""The frozen work: every utterance through the front end and the encoder, once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property

import lightning
import numpy as np
import torch
from torch import Tensor

from emotion.data.audit import Audit
from emotion.data.batching import read_ahead
from emotion.data.manifest import Manifest
from emotion.data.reading import read_utterance
from emotion.data.splits import Columns
from emotion.frontends.precomputed import Precomputed
from emotion.models.base import Examples
from emotion.pipeline.pipeline import Pipeline
from emotion.progress import progress_bar
from emotion.training.cache import Cache, Encoded
from emotion.training.datamodule import Batch, UtteranceStream
from emotion.training.settings import CorpusSettings
from emotion.training.store import Store
from emotion.training.trainers import placed_trainer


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
        return Columns.of(self.manifest, self.digests, self.seed)

    @cached_property
    def _listed(self) -> np.ndarray:
        return np.array(self.audit.usable)

    def examples(self, utterances: np.ndarray, copies: bool = False) -> Examples:
        """With `copies`, augmented copies come too."""
        targets, speakers = self.columns.labels[utterances], self.columns.speakers[utterances]
        return self.store.examples(self._listed[utterances].tolist(), targets, speakers, copies)

    def summaries(self, utterances: np.ndarray) -> np.ndarray:
        """[utterances, size]: the mean of each one's encoded frames."""
        rows = (self.store.summary(index).numpy() for index in self._listed[utterances].tolist())
        return np.fromiter(rows, (np.float32, self.store.width), len(utterances))

    def notes(self) -> list[str]:
        notes = self.audit.cautions()
        if self.unvoiced:
            notes.append(f"{self.unvoiced:,} utterances have no voiced part and were taken whole.")
        return notes


class EncodingModule(lightning.LightningModule):
    """Runs the encoder on each batch's features, and hands every utterance's encoding to `keep`."""

    def __init__(self, pipeline: Pipeline, audit: Audit, keep: Callable[[int, Encoded], None]) -> None:
        super().__init__()
        self.pipeline = pipeline
        self.audit = audit
        self.keep = keep

    def predict_step(self, batch: Batch) -> None:
        versions = [self.pipeline.encode(features) for features in batch.versions]
        sequences: list[list[Tensor]] = [[] for _ in batch.indices]
        for parts in versions:
            rows = zip(parts.sequences.cpu(), parts.lengths.tolist(), parts.owners.tolist(), strict=True)
            for sequence, steps, owner in rows:
                sequences[owner].append(sequence[:steps])
        originals = torch.bincount(versions[0].owners).tolist()
        for owner, index in enumerate(batch.indices.tolist()):
            unvoiced = owner in versions[0].unvoiced
            self.keep(index, Encoded(sequences[owner], originals[owner], unvoiced, self.audit.clips[index]))


@contextmanager
def encoded_corpus(
    manifest: Manifest, pipeline: Pipeline, settings: CorpusSettings, speeds: Sequence[float] = ()
) -> Iterator[EncodedCorpus]:
    """Audit and encode a corpus in one pass, taking from the cache what is there."""
    audit, unvoiced = Audit(manifest), set()
    cache = Cache(settings.cache_folder, settings.cache_gigabytes, pipeline, speeds)
    with closing(Store(settings.cache_folder)) as store:
        with progress_bar("Encoding", len(manifest.utterances)) as advance, closing(cache):

            def keep(index: int, encoded: Encoded) -> None:
                audit.clips[index] = encoded.clip
                store.add(index, encoded)
                if encoded.unvoiced:
                    unvoiced.add(index)
                advance(1)

            def keep_new(index: int, encoded: Encoded) -> None:
                cache.put(manifest.utterances[index], encoded)
                keep(index, encoded)

            wanted = []
            for index, cached in enumerate(read_ahead(cache.get, manifest.utterances)):
                if cached:
                    keep(index, cached)
                else:
                    wanted.append(index)
            placed_trainer(settings.trainer).predict(
                EncodingModule(pipeline, audit, keep_new),
                datamodule=UtteranceStream(audit, wanted, pipeline, speeds, settings.skip_bad_files),
                return_predictions=False,
            )
        audit.require_usable(settings.skip_bad_files)
        yield EncodedCorpus(audit, store, len(unvoiced), settings.seed)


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
    with encoded_corpus(corpus.manifest, pipeline, settings) as scaled:
        yield scaled
