"""Voiced parts against Praat's pitch analysis on one core: a clip / a corpus / a long recording."""

from collections.abc import Iterator

from benchmarks.components.mfcc import praat
from benchmarks.harness import Row, one_core
from benchmarks.survey import RATES, in_batches, race_sizes, workloads
from emotion.pipeline.voiced import VoicedParts


def run() -> Iterator[Row]:
    with one_core():
        for rate in RATES:
            ours = in_batches(VoicedParts(rate).find, rate)
            peer = praat(lambda sound: sound.to_pitch_ac(time_step=0.01), rate)
            yield race_sizes(f"Voiced parts against Praat's pitch, {rate:,} Hz", workloads(rate), ours, peer)
