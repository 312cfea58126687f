"""Lyon's ear against the `lyon` package, on EmoDB."""

from collections.abc import Iterator
from functools import partial

import torch
from lyon.calc import LyonCalc

from benchmarks.harness import Row, corpus, race, threads
from emotion.audio import audio_files, decode
from emotion.frontends import Lyon
from emotion.ragged import pad

SAMPLE_RATE = 16000
BATCH = 32
#: Every fifth file keeps the package's turn short.
EVERY = 5


def run() -> Iterator[Row]:
    clips = [torch.as_tensor(decode(file, SAMPLE_RATE)) for file in audio_files(corpus("emodb"))[::EVERY]]
    batches = [pad(clips[start : start + BATCH]) for start in range(0, len(clips), BATCH)]
    doubles = [clip.double().numpy() for clip in clips]
    ear = Lyon(SAMPLE_RATE)
    peer = partial(LyonCalc().lyon_passive_ear, sample_rate=SAMPLE_RATE, decimation_factor=ear.decimation)

    def hear_corpus(thread_count: int) -> None:
        torch.set_num_threads(thread_count)
        for batch in batches:
            ear(*batch)

    speech = torch.cat(clips)[: 3 * SAMPLE_RATE]
    silence = torch.where(torch.arange(len(speech)) < SAMPLE_RATE // 100, speech, 0)
    one_clip = partial(ear, *pad([speech]))
    expected = torch.from_numpy(peer(speech.double().numpy()))
    torch.testing.assert_close(one_clip()[0][0].double(), expected, rtol=0, atol=1e-3 * expected.max().item())

    what = f"{len(clips)} clips, {sum(map(len, clips)) / SAMPLE_RATE:.0f} s"
    with threads(1):
        yield race(f"{what}, one thread", partial(hear_corpus, 1), lambda: [peer(clip) for clip in doubles], rounds=2)
        yield race("One 3 s clip, one thread", one_clip, partial(peer, speech.double().numpy()), rounds=10)
        yield race("3 s that fall silent, against our own on speech", partial(ear, *pad([silence])), one_clip, 10)
    with threads(2):
        yield race(f"{what}, two threads against our one", partial(hear_corpus, 2), partial(hear_corpus, 1), 10)
