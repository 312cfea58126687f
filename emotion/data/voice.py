"""A synthetic voice: glottal pulses and breath noise, shaped into syllables by the resonances of a vocal tract."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

#: The first three formants, in hertz, of a man's vowels.
VOWELS = np.array([[730, 1090, 2440], [530, 1840, 2480], [300, 2200, 2950], [570, 840, 2410], [320, 900, 2250]])
BANDWIDTHS = np.array([90, 120, 170])


@dataclass(frozen=True)
class Voice:
    #: Mean, in hertz.
    pitch: float = 130.0
    #: Standard deviation between syllables, in semitones.
    pitch_range: float = 2.0
    #: Syllables a second.
    tempo: float = 4.5
    #: Peak amplitude.
    level: float = 0.3
    #: The glottal spectrum falls by 6 dB an octave above this frequency, in hertz. A tense voice has a high one.
    brightness: float = 500.0
    #: Amplitude of the breath noise against that of the pulses.
    breath: float = 0.1
    #: Factor on the formants. A short vocal tract has a large one.
    formant_scale: float = 1.0


def speak(voice: Voice, seconds: float, seed: int = 0, sample_rate: int = 16000) -> NDArray[np.float32]:
    """A run of random syllables, each a weak hiss and a vowel."""
    random = np.random.default_rng(seed)
    length = round(seconds * sample_rate)
    durations = random.uniform(0.7, 1.3, max(1, round(seconds * voice.tempo)))
    edges = np.rint(np.r_[0, durations.cumsum()] / durations.sum() * length).astype(int)

    accents = random.normal(0, voice.pitch_range, len(edges)) + np.linspace(1, -1, len(edges))
    cycles = np.cumsum(voice.pitch * np.exp2(np.interp(np.arange(length), edges, accents) / 12)) / sample_rate
    # The slope of a sawtooth whose fall is spread over two samples, so that the period need not be a whole number.
    step = np.diff(cycles, prepend=0)
    pulses = np.maximum(1 - np.abs(cycles % 1 - 0.5) / step, 0) / np.sqrt(step)
    source = pulses - pulses.mean() + voice.breath * random.standard_normal(length)

    syllables = [_syllable(source[first:last], voice, random, sample_rate) for first, last in itertools.pairwise(edges)]
    sound = np.concatenate(syllables)
    sound = sound / np.abs(sound).max() + 1e-3 * random.standard_normal(length)
    return (voice.level * sound).astype(np.float32)


def _syllable(source: np.ndarray, voice: Voice, random: np.random.Generator, sample_rate: int) -> np.ndarray:
    size = 1 << len(source).bit_length()
    s = 1j * np.fft.rfftfreq(size, 1 / sample_rate)
    response = 1 / (1 + s / voice.brightness)
    for formant, bandwidth in zip(voice.formant_scale * random.choice(VOWELS), BANDWIDTHS, strict=True):
        response *= formant**2 / (s * (s + bandwidth) + formant**2)
    vowel = np.fft.irfft(np.fft.rfft(source, size) * response, size)[: len(source)]

    time = np.linspace(0, 1, len(source))
    vowel *= np.interp(time, [0.12, 0.25, 0.7, 0.95], [0, 1, 0.8, 0]) / vowel.std()
    hiss = np.diff(random.standard_normal(len(source) + 1)) * np.interp(time, [0, 0.08, 0.2], [0, 0.04, 0])
    return random.uniform(0.6, 1) * (vowel + hiss)
