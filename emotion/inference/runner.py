"""Decodes, cuts and batches recordings for a model. Answers, embeddings and explanations all come this way."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emotion.audio import AudioError
from emotion.data.background import read_ahead
from emotion.data.batching import POOLED_BATCHES, ordered_batches, similar_lengths
from emotion.inference.backend import Backend, Infer, Item, Result
from emotion.inference.cutting import Cutter
from emotion.inference.inputs import Audio, audio_pieces, name_of, sequence_of
from emotion.inference.raw_predictions import RawPredictions
from emotion.inference.segments import Segment, Sound
from emotion.inference.speech import deserves_label

FILES_AHEAD = 8

#: The pieces of a recording: a list if they fit in a batch, and otherwise yet to be read.
Opened = list[Sound] | Iterator[Sound]
#: A recording's name, and what came of opening it.
Attempt = tuple[object, Opened | AudioError]


class RecordingResult(NamedTuple):
    """A model's result for one recording that holds speech."""

    #: One row, for the whole recording.
    raw: RawPredictions
    #: The mean of the pieces' details over time.
    detail: np.ndarray
    #: The seconds of each piece.
    seconds: np.ndarray


class _Totals(NamedTuple):
    """Running totals over a recording's pieces. Details are summed at once, so memory does not grow with its length."""

    pieces: RawPredictions
    #: Σ seconds·detail
    details: np.ndarray
    speech: float

    def plus(self, other: "_Totals") -> "_Totals":
        pieces = RawPredictions(*map(np.concatenate, zip(self.pieces, other.pieces, strict=True)))
        return _Totals(pieces, self.details + other.details, max(self.speech, other.speech))


@dataclass(frozen=True)
class Runner:
    """Runs a backend on recordings. Each method gives None for a recording with no speech."""

    backend: Backend
    cutter: Cutter
    #: Every piece's calibrated logits come from here, whatever the backend.
    infer: Infer

    def run(self, audio: Audio, sample_rate: int | None) -> RecordingResult | None:
        return self._finished(self._run_long(self._open(audio, sample_rate)), name_of(audio))

    def run_many(
        self, recordings: Iterable[Audio], sample_rate: int | None
    ) -> Iterator[RecordingResult | AudioError | None]:
        def attempt(audio: Audio) -> Attempt:
            try:
                return name_of(audio), self._open(audio, sample_rate)
            except AudioError as error:
                return name_of(audio), error

        for pool in self._pools(read_ahead(attempt, recordings, FILES_AHEAD)):
            all_totals = self._run_clips([opened for _, opened in pool if isinstance(opened, list)])
            for name, opened in pool:
                try:
                    if isinstance(opened, AudioError):
                        raise opened
                    yield self._finished(next(all_totals) if isinstance(opened, list) else self._run_long(opened), name)
                except AudioError as error:
                    yield error

    def run_segments(self, found: Iterable[Segment], name: object) -> Iterator[tuple[int, int, RecordingResult | None]]:
        """Each segment's start and end in samples, and its result."""

        def run(batch: list[Segment]) -> list[tuple[int, int, RecordingResult | None]]:
            sounds = (sound for _, _, sound in batch)
            all_totals = self._run_batch(
                [
                    [Sound(piece, each.speech) for piece in self.cutter.cut(each.samples)] if each else []
                    for each in sounds
                ]
            )
            return [
                (each.start, each.end, self._finished(own, name)) for each, own in zip(batch, all_totals, strict=True)
            ]

        batches = ordered_batches(found, lambda segment: segment.end - segment.start, self._batch_samples)
        return itertools.chain.from_iterable(self._map(run, batches))

    def _open(self, audio: Audio, sample_rate: int | None) -> Opened:
        if self.backend.columns is not None:
            return [Sound(sequence_of(audio, self.backend.columns))]
        pieces = self.cutter.pieces(audio_pieces(audio, sample_rate, self.backend))
        opening: list[Sound] = []
        for piece in pieces:
            opening.append(piece)
            if len(opening) > 1 and _size(opening) > self._batch_samples:
                return itertools.chain(opening, pieces)
        return opening

    def _pools(self, recordings: Iterable[Attempt]) -> Iterator[list[Attempt]]:
        """Groups of a few batches of clips. A long recording ends its group, so that few files are open at once."""
        pool, held = [], 0
        for name, opened in recordings:
            pool.append((name, opened))
            held += _size(opened) if isinstance(opened, list) else 0
            if isinstance(opened, Iterator) or held >= POOLED_BATCHES * self._batch_samples:
                yield pool
                pool, held = [], 0
        yield pool

    def _run_long(self, pieces: Opened) -> _Totals | None:
        """One recording of any length. Only a few batches of its pieces are held at once."""
        batches = ordered_batches(pieces, lambda piece: len(piece.samples), self._batch_samples)
        all_totals = (totals for (totals,) in self._map(self._run_batch, ([batch] for batch in batches)) if totals)
        first = next(all_totals, None)
        return first and functools.reduce(_Totals.plus, all_totals, first)

    def _run_clips(self, clips: Sequence[list[Sound]]) -> Iterator[_Totals | None]:
        """The totals of short recordings, in their order. Those of similar length share a batch."""
        groups = similar_lengths([*map(_size, clips)], self._batch_samples)
        all_totals = self._map(self._run_batch, ([clips[index] for index in group] for group in groups))
        by_index = dict(zip(itertools.chain(*groups), itertools.chain(*all_totals), strict=True))
        return (by_index[index] for index in range(len(clips)))

    def _run_batch(self, recordings: list[list[Sound]]) -> list[_Totals | None]:
        """Recordings that fit in one batch, each as its pieces."""
        if not any(recordings):
            return [None] * len(recordings)
        raw, measured = self.infer([piece.samples for piece in itertools.chain(*recordings)])
        edges = np.cumsum([*map(len, recordings)])[:-1]
        columns = (np.split(column, edges) for column in (*raw, measured))
        return [
            _Totals(
                RawPredictions(outputs, familiar, seconds),
                np.einsum("p,p...", seconds, details),
                max(piece.speech for piece in pieces),
            )
            if pieces
            else None
            for pieces, outputs, familiar, seconds, details in zip(recordings, *columns, strict=True)
        ]

    def _finished(self, totals: _Totals | None, name: object) -> RecordingResult | None:
        if not totals:
            return None
        seconds = totals.pieces.seconds
        raw = totals.pieces.combined(np.zeros(len(seconds), int), self.backend.regression)
        if not deserves_label(totals.speech, raw.flags[0]):
            return None
        # A class may have a logit of −∞, as long as another has not.
        if not (np.isfinite(raw.logits.max()) and np.isfinite(totals.details).all()):
            raise AudioError(name, "the model gives no finite answer: its input or its weights are too large")
        return RecordingResult(raw, totals.details / seconds.sum(), seconds)

    def _map(self, work: Callable[[Item], Result], batches: Iterator[Item]) -> Iterator[Result]:
        """The CPU's threads take a batch each, unless there is only one."""
        opening = list(itertools.islice(batches, 2))
        return (self.backend.parallel_map if len(opening) > 1 else map)(work, itertools.chain(opening, batches))

    @functools.cached_property
    def _batch_samples(self) -> int:
        return self.backend.batch_samples


def _size(pieces: Sequence[Sound]) -> int:
    """The samples in a batch of these pieces, once they are padded."""
    return len(pieces) * max((len(piece.samples) for piece in pieces), default=0)
