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
from emotion.inference.backend import Backend, Examine, Item, Result
from emotion.inference.cutting import Cutter
from emotion.inference.inputs import Audio, audio_pieces, name_of, sequence_of
from emotion.inference.raw_predictions import Judgements
from emotion.inference.segments import Segment, Sound
from emotion.inference.speech import deserves_label

FILES_AHEAD = 8

#: The pieces of a recording: a list if they fit in a batch, and otherwise yet to be read.
Opened = list[Sound] | Iterator[Sound]
#: A recording's name, and what came of opening it.
Attempt = tuple[object, Opened | AudioError]


class Heard(NamedTuple):
    """What a model makes of a recording that holds speech."""

    #: One row, for the whole recording.
    judged: Judgements
    #: The mean of the pieces' details over time.
    detail: np.ndarray
    #: The seconds of each piece.
    seconds: np.ndarray


class _Tally(NamedTuple):
    """Some pieces of one recording. Their details are summed at once, so that memory does not grow with its length."""

    pieces: Judgements
    #: Σ seconds·detail
    details: np.ndarray
    speech: float

    def plus(self, other: "_Tally") -> "_Tally":
        pieces = Judgements(*map(np.concatenate, zip(self.pieces, other.pieces, strict=True)))
        return _Tally(pieces, self.details + other.details, max(self.speech, other.speech))


@dataclass(frozen=True)
class Listener:
    """Each method gives None for a recording with no speech."""

    backend: Backend
    cutter: Cutter
    #: Every piece's calibrated logits come from here, whatever the backend.
    examine: Examine

    def hear(self, audio: Audio, sample_rate: int | None) -> Heard | None:
        return self._concluded(self._tally_long(self._open(audio, sample_rate)), name_of(audio))

    def hear_many(self, recordings: Iterable[Audio], sample_rate: int | None) -> Iterator[Heard | AudioError | None]:
        def attempt(audio: Audio) -> Attempt:
            try:
                return name_of(audio), self._open(audio, sample_rate)
            except AudioError as error:
                return name_of(audio), error

        for pool in self._pools(read_ahead(attempt, recordings, FILES_AHEAD)):
            tallies = self._tally_clips([opened for _, opened in pool if isinstance(opened, list)])
            for name, opened in pool:
                try:
                    if isinstance(opened, AudioError):
                        raise opened
                    yield self._concluded(next(tallies) if isinstance(opened, list) else self._tally_long(opened), name)
                except AudioError as error:
                    yield error

    def hear_segments(self, found: Iterable[Segment], name: object) -> Iterator[tuple[int, int, Heard | None]]:
        """Each with its start and end, in samples."""

        def hear(batch: list[Segment]) -> list[tuple[int, int, Heard | None]]:
            sounds = (sound for _, _, sound in batch)
            tallies = self._tally(
                [
                    [Sound(piece, each.speech) for piece in self.cutter.cut(each.samples)] if each else []
                    for each in sounds
                ]
            )
            return [
                (each.start, each.end, self._concluded(own, name)) for each, own in zip(batch, tallies, strict=True)
            ]

        batches = ordered_batches(found, lambda segment: segment.end - segment.start, self._batch_samples)
        return itertools.chain.from_iterable(self._map(hear, batches))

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
        """Runs of a few batches' worth of clips. A long recording ends its run, so that few files are open at once."""
        pool, held = [], 0
        for name, opened in recordings:
            pool.append((name, opened))
            held += _size(opened) if isinstance(opened, list) else 0
            if isinstance(opened, Iterator) or held >= POOLED_BATCHES * self._batch_samples:
                yield pool
                pool, held = [], 0
        yield pool

    def _tally_long(self, pieces: Opened) -> _Tally | None:
        """One recording of any length. Only a few batches of its pieces are held at once."""
        batches = ordered_batches(pieces, lambda piece: len(piece.samples), self._batch_samples)
        tallies = (tally for (tally,) in self._map(self._tally, ([batch] for batch in batches)) if tally)
        first = next(tallies, None)
        return first and functools.reduce(_Tally.plus, tallies, first)

    def _tally_clips(self, clips: Sequence[list[Sound]]) -> Iterator[_Tally | None]:
        """In their own order, though those of similar length are judged together."""
        groups = similar_lengths([*map(_size, clips)], self._batch_samples)
        tallies = self._map(self._tally, ([clips[index] for index in group] for group in groups))
        by_index = dict(zip(itertools.chain(*groups), itertools.chain(*tallies), strict=True))
        return (by_index[index] for index in range(len(clips)))

    def _tally(self, recordings: list[list[Sound]]) -> list[_Tally | None]:
        """Recordings that fit in one batch, each as its pieces."""
        if not any(recordings):
            return [None] * len(recordings)
        judged, measured = self.examine([piece.samples for piece in itertools.chain(*recordings)])
        edges = np.cumsum([*map(len, recordings)])[:-1]
        columns = (np.split(column, edges) for column in (*judged, measured))
        return [
            _Tally(
                Judgements(outputs, familiar, seconds),
                np.einsum("p,p...", seconds, details),
                max(piece.speech for piece in pieces),
            )
            if pieces
            else None
            for pieces, outputs, familiar, seconds, details in zip(recordings, *columns, strict=True)
        ]

    def _concluded(self, tally: _Tally | None, name: object) -> Heard | None:
        if not tally:
            return None
        seconds = tally.pieces.seconds
        judged = tally.pieces.combined(np.zeros(len(seconds), int), self.backend.rates)
        if not deserves_label(tally.speech, judged.flags[0]):
            return None
        # A class may have a logit of −∞, as long as another has not.
        if not (np.isfinite(judged.logits.max()) and np.isfinite(tally.details).all()):
            raise AudioError(name, "the model gives no finite answer: its input or its weights are too large")
        return Heard(judged, tally.details / seconds.sum(), seconds)

    def _map(self, work: Callable[[Item], Result], batches: Iterator[Item]) -> Iterator[Result]:
        """The CPU's threads take a batch each, unless there is only one."""
        opening = list(itertools.islice(batches, 2))
        return (self.backend.side_by_side if len(opening) > 1 else map)(work, itertools.chain(opening, batches))

    @functools.cached_property
    def _batch_samples(self) -> int:
        return self.backend.batch_samples


def _size(pieces: Sequence[Sound]) -> int:
    """In samples, once they are padded."""
    return len(pieces) * max((len(piece.samples) for piece in pieces), default=0)
