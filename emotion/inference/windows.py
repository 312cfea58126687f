"""Cuts a stream of samples into overlapping windows, the same ones however the stream is divided."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from emotion.audio import Samples


class Window(NamedTuple):
    """Samples that are judged together. Positions count samples from the beginning of the recording."""

    samples: Samples
    offset: int
    #: The stretch that the window answers for. Those of successive windows meet, and cover the recording.
    start: int
    end: int

    @classmethod
    def whole(cls, samples: Samples) -> "Window":
        return cls(samples, 0, 0, len(samples))

    def stretch(self, margin: int) -> Samples:
        """The samples that it answers for, and up to `margin` more on each side."""
        return self.samples[max(self.start - self.offset - margin, 0) : self.end - self.offset + margin]


def windows(pieces: Iterable[Samples], size: int) -> Iterator[Window]:
    """Windows that overlap by half, each given as soon as a sample follows it, and answering for its middle half.

    The last one is moved back to end with the stream, so only a stream shorter than `size` gives a shorter window.
    """
    hop = size // 2
    held: list[Samples] = []
    held_from = received = offset = answered = 0
    for piece in pieces:
        held.append(piece)
        received += len(piece)
        if received <= offset + size:
            continue
        samples = np.concatenate(held)
        while received > offset + size:
            end = offset + (size + hop) // 2
            yield Window(samples[offset - held_from :][:size], offset, answered, end)
            offset, answered = offset + hop, end
        held, held_from = [samples[-size:]], received - size
    if received:
        yield Window(np.concatenate(held)[-size:], max(received - size, 0), answered, received)
