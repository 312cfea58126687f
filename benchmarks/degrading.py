"""Test conditions made with SciPy from recorded noise and rooms. They share no code with the training copies."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt

from emotion.audio import audio_files, decode

RATE = 16000
MU = 255


@cache
def recordings(kind: str) -> list[np.ndarray]:
    if "EMOTION_CONDITIONS" not in os.environ:
        raise SystemExit("Set EMOTION_CONDITIONS to a folder that holds noise/, rooms/ and sounds/.")
    return [decode(path, RATE) for path in audio_files(Path(os.environ["EMOTION_CONDITIONS"], kind))]


def one_of(kind: str, random: Generator) -> np.ndarray:
    return recordings(kind)[random.integers(len(recordings(kind)))]


def telephone(clip: np.ndarray, random: Generator) -> np.ndarray:
    """300 to 3,400 Hz, at 8 kHz, in eight bits of μ-law."""
    narrow = resample_poly(sosfilt(butter(4, (300, 3400), "bandpass", fs=RATE, output="sos"), clip), 1, 2)
    narrow *= 0.5 / np.abs(narrow).max()
    code = np.round(127 * np.sign(narrow) * np.log1p(MU * np.abs(narrow)) / np.log1p(MU)) / 127
    return resample_poly(np.sign(code) * np.expm1(np.abs(code) * np.log1p(MU)) / MU, 2, 1)


def in_noise(clip: np.ndarray, random: Generator, decibels: float = 15, ends: float = 1.5) -> np.ndarray:
    padded, source = np.pad(clip, round(ends * RATE)), one_of("noise", random)
    noise = source.take(random.integers(len(source)) + np.arange(len(padded)), mode="wrap")
    return padded + noise * clip.std() / noise.std() * 10 ** (-decibels / 20)


def in_room(clip: np.ndarray, random: Generator) -> np.ndarray:
    return in_noise(fftconvolve(clip, one_of("rooms", random))[: len(clip) + RATE // 4], random, 20, 0.75)


def after_click(clip: np.ndarray, random: Generator) -> np.ndarray:
    """5 ms of noise near full scale, up to half a second before speech that peaks at 0.03."""
    gap = np.zeros(random.integers(RATE // 2))
    return np.r_[np.zeros(RATE // 10), random.uniform(-0.9, 0.9, RATE // 200), gap, 0.03 * clip / np.abs(clip).max()]


def with_pause(clip: np.ndarray, random: Generator) -> np.ndarray:
    """3 s of faint hiss, where half of the energy has passed, which is mostly inside a word."""
    energy = np.cumsum(np.square(clip))
    middle = np.searchsorted(energy, energy[-1] / 2)
    return np.r_[clip[:middle], random.normal(0, 1e-3 * clip.std(), 3 * RATE), clip[middle:]]


def middle(clip: np.ndarray, random: Generator, seconds: float = 1.0) -> np.ndarray:
    size = round(seconds * RATE)
    return clip[max(0, (len(clip) - size) // 2) :][:size]


def joined(clips: Sequence[np.ndarray], seconds: float, random: Generator) -> np.ndarray:
    """The clips end to end in a random order, repeated if they are too few."""
    order = random.permutation(len(clips))
    return np.resize(np.concatenate([clips[index] for index in order]), round(seconds * RATE))


CONDITIONS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "clean": lambda clip, random: clip,
    "telephone": telephone,
    "noise": in_noise,
    "room": in_room,
    "click": after_click,
    "pause": with_pause,
    "middle second": middle,
}
