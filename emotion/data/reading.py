"""Reads one utterance, and refuses what a front end could not use."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

from emotion.audio import AudioError, decode
from emotion.data.bandwidth import bandwidth
from emotion.data.manifest import Utterance
from emotion.data.signature import signature, word_seconds
from emotion.data.usable import holds_sound, read_sequence, require_usable_length
from emotion.frontends import FrontEnd

LONGEST_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Clip:
    """What is kept of a decoded utterance: its length, digest, signature and bandwidth."""

    seconds: float
    #: Equal for equal samples, whatever their file's name or format.
    digest: str
    #: The bytes of its signature, by which copies are found, and the time between two words. Sequences have neither.
    signature: bytes = b""
    word_seconds: float = 0.0
    #: The frequency at which its spectrum is cut off, if it is.
    bandwidth: float | None = None

    @classmethod
    def of(cls, samples: np.ndarray, sample_rate: int) -> "Clip":
        """Describe audio, which is [samples], or a sequence, which is [time, columns]."""
        seconds, digest = len(samples) / sample_rate, hashlib.sha256(samples.tobytes()).hexdigest()[:16]
        if samples.ndim > 1:
            return cls(seconds, digest)
        words = signature(samples, sample_rate).tobytes()
        return cls(seconds, digest, words, word_seconds(sample_rate), bandwidth(samples, sample_rate))

    @property
    def words(self) -> np.ndarray:
        return np.frombuffer(self.signature, np.uint32)

    def to_bytes(self) -> bytes:
        facts = json.dumps([self.seconds, self.digest, self.word_seconds, self.bandwidth])
        return facts.encode() + b"\n" + self.signature

    @classmethod
    def from_bytes(cls, content: bytes) -> "Clip":
        facts, _, words = content.partition(b"\n")
        seconds, digest, *others = json.loads(facts)
        return cls(seconds, digest, words, *others)


def read_utterance(utterance: Utterance, frontend: FrontEnd) -> tuple[np.ndarray, Clip]:
    """The front end's input for one utterance, or an `AudioError`."""
    path = utterance.path
    if not frontend.takes_audio:
        if utterance.start is not None or utterance.end is not None:
            raise AudioError(path, "a sequence, which start and end cannot cut")
        if utterance.channel is not None:
            raise AudioError(path, "a sequence, which has no channels")
        samples = read_sequence(path, frontend.width)
    elif path.suffix.lower() == ".npy":
        raise AudioError(path, "a sequence, not audio: use frontend=precomputed")
    else:
        samples = decode(path, frontend.sample_rate, utterance.start, utterance.end, LONGEST_SECONDS, utterance.channel)
        require_usable_length(path, len(samples), frontend)
        if not holds_sound(samples):
            raise AudioError(path, "silent")
    return samples, Clip.of(samples, frontend.sample_rate)
