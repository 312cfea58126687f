"""Brandt's segmentation and voicing against Praat's pitch analysis, one thread each, on audio already in memory."""

from collections.abc import Iterator

import parselmouth
from torch import Tensor

from benchmarks.harness import Row, one_core, race
from benchmarks.mfcc import workloads
from emotion.pipeline.voiced import VoicedParts
from emotion.ragged import pad

SAMPLE_RATE = 16000


def against_praat(what: str, clips: list[Tensor]) -> Row:
    finder = VoicedParts(SAMPLE_RATE)
    sounds = [parselmouth.Sound(clip.numpy(), SAMPLE_RATE) for clip in clips]
    return race(
        f"Voiced parts against Praat's pitch, 16 kHz, one thread: {what}",
        lambda: [finder.find(*pad([clip])) for clip in clips],
        lambda: [sound.to_pitch_ac(time_step=0.01) for sound in sounds],
        rounds=3 if len(clips) > 1 else 10,
    )


def run() -> Iterator[Row]:
    with one_core():
        for what, clips in workloads(SAMPLE_RATE).items():
            yield against_praat(what, clips)
