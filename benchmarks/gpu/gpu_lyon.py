"""Lyon's ear on CUDA against its CPU body on every core, on generated audio."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.gpu.gpu_reservoir import awaited
from benchmarks.harness import Row, race
from emotion.frontends import Lyon

SAMPLE_RATE = 16000
SECONDS = 3


def against_cpu(clips: int) -> Row:
    waveforms = 0.1 * torch.randn(clips, SECONDS * SAMPLE_RATE)
    lengths = torch.full((clips,), waveforms.shape[1])
    on_cpu = partial(Lyon(SAMPLE_RATE), waveforms, lengths)
    on_cuda = partial(Lyon(SAMPLE_RATE).cuda(), waveforms.cuda(), lengths.cuda())
    expected = on_cpu()[0]
    torch.testing.assert_close(on_cuda()[0].cpu(), expected, rtol=0, atol=1e-3 * expected.max().item())
    what = f"Lyon's ear on CUDA against {torch.get_num_threads()} CPU threads, {clips} × {SECONDS} s"
    return race(what, awaited(on_cuda), on_cpu, rounds=5)


def run() -> Iterator[Row]:
    if not torch.cuda.is_available():
        yield Row("Lyon's ear on CUDA against the CPU", "skipped: no CUDA device")
        return
    torch.manual_seed(0)
    for clips in 1, 64, 1024:
        yield against_cpu(clips)
