"""From waveform to code on CUDA, in multiples of real time, on generated voices."""

from collections.abc import Iterator

import torch
from torch import Tensor

from benchmarks.gpu_reservoir import awaited
from benchmarks.harness import Row, best_times
from emotion.data.batching import batch_seconds
from emotion.data.voice import Voice, speak
from emotion.pipeline.pipeline import Pipeline

SECONDS = 3
VOICES = 16
BATCHES = 10


def codes(pipeline: Pipeline, waveforms: Tensor, lengths: Tensor) -> Tensor:
    return pipeline.encode(pipeline.features(waveforms, lengths)).sequences


@torch.inference_mode()
def throughput(frontend: str, device: torch.device) -> Iterator[Row]:
    pipeline = Pipeline(labels=["a", "b"], frontend={"kind": frontend}, model={"kind": "meslin"})
    rate, clips = pipeline.frontend.sample_rate, int(batch_seconds(device) / SECONDS)
    voices = [torch.from_numpy(speak(Voice(pitch=100 + 10 * seed), SECONDS, seed, rate)) for seed in range(VOICES)]
    host = torch.stack(voices)[torch.arange(clips) % VOICES]
    lengths = torch.full((clips,), host.shape[1])
    expected = codes(pipeline, host[:VOICES], lengths[:VOICES])

    pipeline.to(device)
    host = host.pin_memory() if device.type == "cuda" else host
    waveforms, lengths = host.to(device), lengths.to(device)
    torch.testing.assert_close(codes(pipeline, waveforms, lengths)[:VOICES].cpu(), expected, atol=1e-2, rtol=0)

    def resident() -> None:
        for _ in range(BATCHES):
            codes(pipeline, waveforms, lengths)

    def transferred() -> None:
        for _ in range(BATCHES):
            codes(pipeline, host.to(device, non_blocking=True), lengths).to("cpu", non_blocking=True)

    times = best_times(awaited(resident), awaited(transferred))
    for where, seconds in zip(("on the device", "from and to the host"), times, strict=True):
        speed = BATCHES * clips * SECONDS / seconds
        yield Row(f"{frontend}: waveform to code {where}, {clips} × {SECONDS} s", f"{speed:,.0f}× real time")


def run() -> Iterator[Row]:
    if not torch.cuda.is_available():
        yield Row("Waveform to code on CUDA", "skipped: no CUDA device")
        return
    for frontend in ("acoustic", "rasta_plp", "mfcc", "lyon"):
        yield from throughput(frontend, torch.device("cuda"))
