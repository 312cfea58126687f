"""From files of generated voices to embeddings on CUDA, through the DataModule, in multiples of real time."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch import Tensor

from benchmarks.gpu.gpu_reservoir import awaited
from benchmarks.harness import Row, best_times
from emotion.data.batching import batch_seconds
from emotion.data.manifest import Manifest
from emotion.data.reading import read_utterance
from emotion.data.sources import load_manifest
from emotion.devices import cuda_works
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad
from emotion.training import Augmentation, SpeechDataModule

DEMO = {"kind": "demo", "speakers": 32, "clips": 32, "seconds": 3}
#: The clips whose embeddings are checked against the CPU's.
CHECKED = 16


def streamed(manifest: Manifest, pipeline: Pipeline, device: torch.device, cache: str) -> tuple[Tensor, float]:
    """The first embeddings, and the seconds of all the audio."""
    options = {"augmentation": Augmentation(), "cache_dir": cache, "cache_gigabytes": 0}
    with closing(SpeechDataModule(manifest, pipeline, **options)) as data:
        corpus = data.encode(SingleDeviceStrategy(device))
        return torch.stack([*corpus.examples(corpus.everything[:CHECKED]).sequences]), corpus.seconds.sum()


def throughput(frontend: str, manifest: Manifest, device: torch.device, cache: str) -> Iterator[Row]:
    pipeline = Pipeline(labels=manifest.labels, frontend={"kind": frontend}, model={"kind": "meslin"})
    count = int(batch_seconds(device, pipeline.frontend, pipeline.model.encoder) / DEMO["seconds"])
    clips = [torch.from_numpy(read_utterance(each, pipeline.frontend)[0]) for each in manifest.utterances[:count]]
    expected = pipeline.encode(*pipeline.trim(*pad(clips[:CHECKED])))[0]
    embeddings, seconds = streamed(manifest, pipeline, device, cache)
    torch.testing.assert_close(embeddings, expected, atol=1e-2, rtol=0)

    batch = [tensor.to(device) for tensor in pad(clips)]
    resident = awaited(torch.inference_mode()(lambda: pipeline.encode(*pipeline.trim(*batch))))
    alone, whole = best_times(resident, partial(streamed, manifest, pipeline, device, cache))
    held = sum(map(len, clips)) / pipeline.frontend.sample_rate
    yield Row(
        f"{frontend}: waveform to embedding on the device, {held:,.0f} s a batch", f"{held / alone:,.0f}× real time"
    )
    yield Row(f"{frontend}: files to cache through the DataModule", f"{seconds / whole:,.0f}× real time")


def run() -> Iterator[Row]:
    if not cuda_works():
        yield Row("Waveform to embedding on CUDA", "skipped: no CUDA device")
        return
    with tempfile.TemporaryDirectory() as cache:
        manifest = load_manifest(DEMO, cache)
        for frontend in ("acoustic", "rasta_plp", "mfcc", "lyon"):
            yield from throughput(frontend, manifest, torch.device("cuda"), cache)
