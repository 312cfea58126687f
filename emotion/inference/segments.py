"""Divides a stream of samples at its pauses, the same way however the stream arrives."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from emotion.inference.speech import (
    FRAME_SECONDS,
    POSSIBLE,
    Trim,
    score_of,
    sound_probabilities,
    speech_probabilities,
    trim_by_torch,
)
from emotion.pcm import Samples

#: The probabilities above which speech begins, and above which it goes on.
BEGINS, GOES_ON = 0.2, 0.12
#: In frames of 32 ms. A pause ends a segment. A brief one, such as a first word, needs a longer pause.
PAUSE, BRIEF, PAUSE_AFTER_BRIEF = 8, 30, 16
#: The frames of a pause that go with the speech on either side. They are known once the pause has ended a segment.
MARGIN = PAUSE
#: Where a cut is forced, each decibel costs as much as this probability of speech.
DECIBEL_COST = 0.01


class Sound(NamedTuple):
    """Samples that may deserve a label."""

    samples: Samples
    #: From 0 to 1, how surely they are speech. It is 1 where any sound counts.
    speech: float = 1.0


class Segment(NamedTuple):
    """A stretch of speech, or of none. Those of a recording meet, and cover it."""

    #: In samples from the beginning of the recording.
    start: int
    end: int
    #: The speech with a little of the pauses around it, or None where there is no speech.
    sound: Sound | None


def segments(
    chunks: Iterable[Samples],
    sample_rate: int,
    longest: float,
    speech: bool,
    trim: Trim = trim_by_torch,
    telephone: bool = False,
) -> Iterator[Segment]:
    """Segments of up to `longest` seconds, each as soon as it is known. Without `speech`, any sound counts."""
    # A frame is a whole number of samples at this rate, which is within a few thousandths of the true one.
    size = 4 * round(FRAME_SECONDS * sample_rate / 4)
    even_rate = round(size / FRAME_SECONDS)
    held = _Held(size, sample_rate, speech, trim, telephone)
    most = int(longest * sample_rate / size)
    fewest = most // 3

    def cut_down_to(limit: int) -> Iterator[Segment]:
        while held.spoken > limit:
            yield held.release(held.quietest(fewest, min(most, held.spoken - fewest)))

    def release_all() -> Iterator[Segment]:
        while len(held):
            yield held.release(len(held) // math.ceil(len(held) / most))

    speaking, detect = False, partial(speech_probabilities, telephone=telephone) if speech else sound_probabilities
    for probability in detect(held.noting(chunks), even_rate):
        speaking = probability > (GOES_ON if speaking else BEGINS)
        # A short wait at the very beginning belongs to the first speech.
        if speaking and not held.spoken and len(held) >= PAUSE:
            yield from release_all()
        held.probabilities.append(probability)
        if speaking:
            held.spoken = len(held)
            yield from cut_down_to(most + fewest)
        elif not held.spoken and len(held) >= most + PAUSE:
            yield held.release(most)
        elif held.spoken and len(held) - held.spoken >= (PAUSE if held.spoken >= BRIEF else PAUSE_AFTER_BRIEF):
            yield from cut_down_to(most)
            yield held.release(held.spoken)

    held.finish()
    yield from cut_down_to(most)
    yield from release_all()


class _Held:
    """The frames since the last segment's end."""

    def __init__(self, size: int, sample_rate: int, speech: bool, trim: Trim, telephone: bool) -> None:
        self.size, self.sample_rate, self.speech, self.trim = size, sample_rate, speech, trim
        self.telephone = telephone
        self.probabilities: list[float] = []
        #: The number of frames up to the last one with speech.
        self.spoken = 0
        self._start = 0
        self._chunks: list[Samples] = []
        self._lead = np.empty(0, np.float32)

    def __len__(self) -> int:
        return len(self.probabilities)

    def noting(self, chunks: Iterable[Samples]) -> Iterator[Samples]:
        for chunk in chunks:
            self._chunks.append(chunk)
            yield chunk

    def finish(self) -> None:
        """Match the frames to the samples, whose number resampling may round. Speech runs on to the end."""
        count = -(-len(self._samples) // self.size)
        self.probabilities = list(itertools.islice(itertools.chain(self.probabilities, itertools.repeat(0.0)), count))
        self.spoken = count if self.spoken else 0

    def quietest(self, first: int, last: int) -> int:
        """The best number of frames, from `first` to `last`, after which to cut."""
        frames = self._samples[: (last + 2) * self.size].reshape(-1, self.size)
        costs = self.probabilities[: last + 2] + DECIBEL_COST * 20 * np.log10(frames.std(1) + 1e-12)
        return first + int(np.convolve(costs[first - 2 :], np.ones(4), "valid").argmin())

    def release(self, count: int) -> Segment:
        samples, margin = self._samples, MARGIN * self.size
        own, rest = samples[: count * self.size], samples[count * self.size :]
        probabilities, self.probabilities = self.probabilities[:count], self.probabilities[count:]
        sound = None
        if self.spoken:
            padded = np.concatenate([self._lead, own, rest[: margin if count == self.spoken else 0]])
            score = score_of(padded, self.sample_rate, probabilities, self.trim, self.telephone) if self.speech else 1.0
            sound = Sound(padded, score) if score >= POSSIBLE else None
        self._lead = own[:0] if self.spoken else np.concatenate([self._lead, own])[-margin:]
        self._chunks, self._start, self.spoken = [rest], self._start + len(own), max(self.spoken - count, 0)
        return Segment(self._start - len(own), self._start, sound)

    @property
    def _samples(self) -> Samples:
        if len(self._chunks) != 1:
            self._chunks = [np.concatenate([np.empty(0, np.float32), *self._chunks])]
        return self._chunks[0]
