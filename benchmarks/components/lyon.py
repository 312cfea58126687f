"""Lyon's ear against the `lyon` package on one thread: a clip / a corpus / a long recording."""

from collections.abc import Iterator
from functools import partial

import torch
from lyon.calc import LyonCalc

from benchmarks.harness import Row, race, threads
from benchmarks.survey import RATES, Job, in_batches, on_each, race_sizes, workloads
from emotion.frontends import Lyon
from emotion.ragged import pad


def against_lyon(rate: int) -> Row:
    ear, sizes = Lyon(rate), workloads(rate)
    peer = partial(LyonCalc().lyon_passive_ear, sample_rate=rate, decimation_factor=ear.decimation)
    expected = torch.from_numpy(peer(sizes[0][0].double().numpy()))
    torch.testing.assert_close(ear(*pad(sizes[0]))[0][0].double(), expected, rtol=0, atol=1e-3 * expected.max().item())
    in_double = on_each(peer, lambda clip: clip.double().numpy())
    return race_sizes(f"Lyon's ear against `lyon`, {rate:,} Hz", sizes, in_batches(ear, rate), in_double, rounds=1)


def against_itself(rate: int) -> Iterator[Row]:
    hear, ((speech,), clips, _) = in_batches(Lyon(rate), rate), workloads(rate)
    silence = torch.where(torch.arange(len(speech)) < rate // 100, speech, 0)
    yield race("A clip that falls silent, against our own on speech", hear([silence]), hear([speech]), rounds=10)

    def on_threads(count: int, job: Job) -> None:
        torch.set_num_threads(count)
        job()

    ear, padded = Lyon(rate), [pad(clips[start : start + 32]) for start in range(0, len(clips), 32)]
    for what, job in ("32 clips", lambda: [ear(*batch) for batch in padded]), ("60 s", hear(clips)):
        two, one = partial(on_threads, 2, job), partial(on_threads, 1, job)
        yield race(f"The corpus in batches of {what} on two threads, against our one", two, one, rounds=20)


def run() -> Iterator[Row]:
    with threads(1):
        yield from map(against_lyon, RATES)
        yield from against_itself(16000)
