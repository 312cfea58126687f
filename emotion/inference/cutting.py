"""Cuts a long recording into pieces like a model's training clips. Training and prediction both cut here."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from emotion.data.usable import holds_sound
from emotion.inference.lengths import Lengths
from emotion.inference.segments import Segment, Sound, segments
from emotion.inference.speech import LIKELY, POSSIBLE, Trim, speech_score, trim_by_torch
from emotion.pcm import Samples

#: A recording with no likely speech is judged by at most so many stretches of possible speech.
MOST_DOUBTFUL = 16


@dataclass(frozen=True)
class Cutter:
    lengths: Lengths
    sample_rate: int
    #: The fewest samples that the front end takes.
    shortest: int
    #: Whether only speech counts, or any sound.
    speech: bool
    trim: Trim = trim_by_torch

    def pieces(self, chunks: Iterable[Samples]) -> Iterator[Sound]:
        """A short recording whole, or a long one's pieces as they are read. What cannot be speech is left out."""
        stream, opening, count = iter(chunks), [], 0
        for chunk in stream:
            opening.append(chunk)
            if not self.is_whole(count := count + len(chunk)):
                yield from self._joined(itertools.chain(opening, stream))
                return
        clip = np.concatenate(opening)
        score = speech_score(clip, self.sample_rate, self.trim, telephone=True) if self.speech else holds_sound(clip)
        if score >= POSSIBLE:
            yield Sound(clip, float(score))

    def cut(self, samples: Samples, least_score: float = POSSIBLE) -> list[Samples]:
        """The pieces of samples that must get an answer. With no speech of that score in them, any sound counts."""
        if self.is_whole(len(samples)):
            return [self._filled(samples)]
        if pieces := [piece.samples for piece in self._joined([samples]) if piece.speech >= least_score]:
            return pieces
        return replace(self, speech=False).cut(samples) if self.speech else [samples[: self.shortest]]

    def segments(self, chunks: Iterable[Samples], longest: float) -> Iterator[Segment]:
        """The spans of a timeline."""
        return segments(chunks, self.sample_rate, longest, self.speech, self.trim, telephone=True)

    def is_whole(self, samples: int) -> bool:
        return samples <= self.lengths.whole * self.sample_rate

    def _joined(self, chunks: Iterable[Samples]) -> Iterator[Sound]:
        """The stretches of speech, with neighbours joined while they fit in one piece."""
        held: list[Sound] = []
        spoken = 0
        for length, sound in _spoken(segments(chunks, self.sample_rate, self.lengths.piece, self.speech, self.trim)):
            if held and spoken + length > self.lengths.piece * self.sample_rate:
                yield self._piece(held)
                held, spoken = [], 0
            held.append(sound)
            spoken += length
        if held:
            yield self._piece(held)

    def _piece(self, sounds: Sequence[Sound]) -> Sound:
        samples = np.concatenate([sound.samples for sound in sounds])
        return Sound(self._filled(samples), max(sound.speech for sound in sounds))

    def _filled(self, samples: Samples) -> Samples:
        return samples if len(samples) >= self.shortest else np.pad(samples, (0, self.shortest - len(samples)))


def _spoken(found: Iterable[Segment]) -> Iterator[tuple[int, Sound]]:
    """The length and sound of the segments that are likely speech or, if there are none, of those that may be."""
    doubtful: list[tuple[int, Sound]] = []
    any_likely = False
    for start, end, sound in found:
        if sound and sound.speech >= LIKELY:
            any_likely = True
            yield end - start, sound
        elif sound and len(doubtful) < MOST_DOUBTFUL:
            doubtful.append((end - start, sound))
    if not any_likely:
        yield from doubtful
