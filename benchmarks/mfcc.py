"""MFCCs against Praat's, one thread each, on audio that is already in memory."""

from collections.abc import Iterator

import parselmouth
import torch
from torch import Tensor

from benchmarks.harness import Row, corpus, one_core, race
from emotion.audio import decode
from emotion.frontends.mfcc import MFCC
from emotion.ragged import pad

BATCH = 8


def workloads(sample_rate: int) -> dict[str, list[Tensor]]:
    clips = [torch.from_numpy(decode(path, sample_rate)) for path in sorted(corpus("emodb").rglob("*.wav"))]
    speech = torch.cat(clips[:100])
    return {
        "EmoDB": sorted(clips, key=len),
        "one 3 s clip": [speech[: 3 * sample_rate]],
        "one 60 s clip": [speech[: 60 * sample_rate]],
    }


def against_praat(what: str, clips: list[Tensor], sample_rate: int) -> Row:
    mfcc = MFCC(sample_rate)
    sounds = [parselmouth.Sound(clip.numpy(), sample_rate) for clip in clips]
    return race(
        f"MFCC against Praat, {sample_rate // 1000} kHz, one thread: {what}",
        lambda: [mfcc(*pad(clips[first : first + BATCH])) for first in range(0, len(clips), BATCH)],
        lambda: [sound.to_mfcc(number_of_coefficients=24) for sound in sounds],
        rounds=3 if len(clips) > 1 else 10,
    )


def run() -> Iterator[Row]:
    with one_core():
        for sample_rate in 16000, 8000:
            for what, clips in workloads(sample_rate).items():
                yield against_praat(what, clips, sample_rate)
