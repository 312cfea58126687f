"""MFCCs against Praat's on one core: a clip / a corpus / a long recording, already in memory."""

from collections.abc import Callable, Iterator

from parselmouth import Sound

from benchmarks.harness import Row, one_core
from benchmarks.survey import RATES, Contender, in_batches, on_each, race_sizes, workloads
from emotion.frontends import MFCC


def praat(analyse: Callable[[Sound], object], sample_rate: int) -> Contender:
    return on_each(analyse, lambda clip: Sound(clip.numpy(), sample_rate))


def run() -> Iterator[Row]:
    with one_core():
        for rate in RATES:
            peer = praat(lambda sound: sound.to_mfcc(number_of_coefficients=24), rate)
            yield race_sizes(f"MFCC against Praat, {rate:,} Hz", workloads(rate), in_batches(MFCC(rate), rate), peer)
