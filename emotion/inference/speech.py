"""Tells speech from silence, steady tones and steady noise, at any gain and with no need for pitch.

When one steady sound starts, stops or fades over a steady background, all bands move the same way. In speech the
formants move, so that some bands rise while others fall. They also do when one steady sound gives way to another, but
then each moment is like the time before it or the time after it, whereas the sounds of speech pass.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from emotion.audio import Samples
from emotion.data.manifest import Utterance
from emotion.data.reading import SILENCE, read_utterance
from emotion.pipeline.pipeline import Pipeline

#: Frames overlap by half. Lags and runs count frames.
FRAME_SECONDS = 0.04
#: Hertz. Each band is wide enough for the level of noise in it to be steady.
BAND_EDGES = np.array([75, 250, 425, 625, 850, 1150, 1500, 2000, 2600, 3400, 4500, 6000])
#: Bands are held up at this share of the highest power, under which lie leakage and rounding.
FLOOR = 1e-5
OPPOSED_DECIBELS, OPPOSED_LAGS = 4.7, (3, 6, 9, 12, 15, 18, 21)
PASSING_DECIBELS, PASSING_LAG = 7.0, 8
RUN = 3
#: Less than this may be one vowel, which nothing tells from a steady sound.
SHORTEST_SECONDS = 0.4
#: A corpus is speech if this share of so many of its utterances is.
CORPUS_SHARE, CORPUS_SAMPLE = 0.95, 40


def holds_sound(samples: Samples) -> bool:
    return bool(np.ptp(samples) >= SILENCE)


def holds_speech(samples: Samples, sample_rate: int) -> bool:
    """Whether any of it sounds like speech. A sound that is too short to tell is taken for speech."""
    if not holds_sound(samples):
        return False
    if len(samples) < SHORTEST_SECONDS * sample_rate:
        return True
    levels = _band_levels(samples, sample_rate)
    changes = _changes(levels, OPPOSED_LAGS)
    opposed = np.minimum(changes.max(0), -changes.min(0)).max(0) >= OPPOSED_DECIBELS
    passing = np.abs(_changes(levels, (PASSING_LAG,))).max(0).min(0) >= PASSING_DECIBELS
    return bool(sliding_window_view(opposed & passing, RUN).all(1).any())


def is_speech_corpus(utterances: Sequence[Utterance], pipeline: Pipeline) -> bool:
    """Whether the test suits a model of these utterances. It would refuse sustained vowels or a machine's drone."""
    if not pipeline.takes_audio:
        return False
    by_label, frontend = sorted(utterances, key=lambda utterance: utterance.label or ""), pipeline.frontend
    positions = np.unique(np.linspace(0, len(by_label) - 1, CORPUS_SAMPLE, dtype=int))
    heard = [holds_speech(read_utterance(by_label[at], frontend)[0], frontend.sample_rate) for at in positions]
    return sum(heard) >= CORPUS_SHARE * len(heard)


def _band_levels(samples: Samples, sample_rate: int) -> np.ndarray:
    """[bands, time] in decibels. Of each five frames the lowest three are averaged, which leaves out clicks."""
    size = round(FRAME_SECONDS * sample_rate)
    frames = torch.from_numpy(samples - samples.mean()).unfold(0, size, size // 2)
    power = np.abs(torch.fft.rfft(frames * torch.hann_window(size)).numpy()) ** 2
    edges = np.unique(np.rint(BAND_EDGES * FRAME_SECONDS).astype(int).clip(max=size // 2))
    bands = np.add.reduceat(power, edges, axis=1)[:, :-1].T
    neighbours = sliding_window_view(np.pad(bands, ((0, 0), (2, 2)), "reflect"), 5, axis=1)
    smooth = np.sort(neighbours)[..., :3].mean(2)
    return 10 * np.log10(smooth + FLOOR * smooth.max() + np.finfo(np.float32).tiny)


def _changes(levels: np.ndarray, lags: tuple[int, ...]) -> np.ndarray:
    """[bands, 2·lags, time]: the change of level from each frame to those that lie a lag after it and before it."""
    others = np.arange(levels.shape[1]) + np.array([*lags, *np.negative(lags)])[:, None]
    return levels.take(others, axis=1, mode="clip") - levels[:, None]
