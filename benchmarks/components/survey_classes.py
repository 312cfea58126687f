"""The classes that have no peer of their own, beside their floors, on one thread.

A cell reads clip / corpus / long recording, and the ratio is the floor's time over ours. `mfcc`, `rasta_plp`, `lyon`,
`voiced_parts` and `reservoir` race the other classes against their peers.
"""

import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import av
import numpy as np
import soundfile
import torch
import torchaudio
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

import emotion
from benchmarks.harness import Row, best_times, duration, threads, train, whole_process
from benchmarks.survey import RATES, Contender, Job, in_batches, joint_row, on_each, race_sizes, workloads, write
from emotion.audio import convert, decode
from emotion.frontends import Acoustic, pitch
from emotion.frontends.spectra import fft_size
from emotion.frontends.whisper import Whisper
from emotion.models.base import Task
from emotion.models.lstm import LSTM
from emotion.models.meslin.mixture import SharedMixture

RATE = 16000
FILES = (
    (".wav", 8000, "mono"),
    (".wav", 16000, "mono"),
    *((kind, 48000, "stereo") for kind in (".flac", ".mp3", ".m4a")),
)
CHUNK_SECONDS = 0.02

#: Imports and builds a class in a new process, and times that with its first call, and then its second.
FIRST_CALL = """
import time, torch
torch.set_num_threads(1)
sound, frames = (torch.randn(1, 46992), torch.tensor([46992])), (torch.randn(1, 293, 21), torch.tensor([293]))
start = time.perf_counter()
from emotion.{module} import {name}
call = {name}{built}
call({input})
first = time.perf_counter()
call({input})
print(first - start, time.perf_counter() - first)
"""


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, threads(1), torch.inference_mode():
        folder = Path(scratch)
        train("data=demo", folder=folder / "run")
        model = folder / "run" / "model.safetensors"
        sizes = {rate: workloads(rate) for rate in RATES}
        yield from (decoding(folder, sizes[rate], suffix, rate, layout) for suffix, rate, layout in FILES)
        yield from (resampling(sizes[rate], rate) for rate in RATES if rate != RATE)
        yield from (acoustic(sizes[rate], rate) for rate in RATES)
        yield whisper(sizes[RATE])
        yield lstm(sizes[RATE])
        yield from mixture()
        yield from recognizer(model, sizes)
        yield from first_calls(model)


def decoding(folder: Path, sizes: list[list[Tensor]], suffix: str, rate: int, layout: str) -> Row:
    def bare_ffmpeg(path: Path) -> None:
        with av.open(path) as container:
            deque(container.decode(audio=0), maxlen=0)

    numbers = count()
    paths = {
        clip: write(folder / f"{next(numbers)}{suffix}", clip.numpy(), rate, layout)
        for clips in sizes
        for clip in clips
    }
    name, peer = ("bare PyAV", bare_ffmpeg) if suffix == ".m4a" else ("soundfile", soundfile.read)
    ours = on_each(partial(decode, sample_rate=rate), paths.get)
    return race_sizes(f"Decoding {layout} {suffix}, {rate:,} Hz, against {name}", sizes, ours, on_each(peer, paths.get))


def resampling(sizes: list[list[Tensor]], rate: int) -> Row:
    ours = on_each(lambda samples: list(convert([samples], rate, RATE)))
    peer = on_each(torchaudio.transforms.Resample(rate, RATE), torch.clone)
    return race_sizes(f"Resampling from {rate:,} Hz, against torchaudio's shorter filter", sizes, ours, peer)


def acoustic(sizes: list[list[Tensor]], rate: int) -> Row:
    frontend = Acoustic(rate)

    def transforms(clips: list[Tensor]) -> Job:
        blocks = [torch.randn(128, size) for size in (fft_size(frontend.shortest), pitch.FFT_SIZE)]
        counts = [len(some) for some in torch.arange(sum(map(len, clips)) // frontend.step).split(128)]
        return lambda: deque((torch.fft.rfft(block[:count]) for count in counts for block in blocks), maxlen=0)

    return race_sizes(f"Acoustic, {rate:,} Hz, against its bare FFTs", sizes, in_batches(frontend, rate), transforms)


def whisper(sizes: list[list[Tensor]]) -> Row:
    ours, square = in_batches(Whisper("openai/whisper-tiny"), RATE), torch.randn(512, 512)

    def products(clips: list[Tensor]) -> Job:
        with FlopCounterMode(display=False) as counter:
            ours(clips)()
        repeats = round(counter.get_total_flops() / (2 * 512**3))
        return lambda: deque((square @ square for _ in range(repeats)), maxlen=0)

    return race_sizes("Whisper-tiny, against bare matrix products of as many operations", sizes, ours, products, 1)


def lstm(sizes: list[list[Tensor]]) -> Row:
    frontend = Acoustic()
    model = LSTM(Task(frontend.width, frontend.streams, frontend.hop, classes=7, seed=0)).eval()
    stacked, linear = model.averaged_frames * model.stacking, model.projection[0]
    (cells,) = (module for module in model.modules() if isinstance(module, nn.LSTM))

    def ours(clips: list[Tensor]) -> Job:
        features = in_batches(frontend, RATE)(clips)()
        return lambda: [model(*batch) for batch in features]

    def bare(clips: list[Tensor]) -> Job:
        shapes = [features.shape for features, _ in in_batches(frontend, RATE)(clips)()]
        inputs = [torch.randn(batch, frames // stacked, linear.in_features) for batch, frames, _ in shapes]
        return lambda: [cells(linear(batch)) for batch in inputs]

    return race_sizes("The LSTM's answers, against its bare nn.Linear and nn.LSTM", sizes, ours, bare)


def mixture() -> Iterator[Row]:
    size, classes = 8000, 7
    model, fits, scores = SharedMixture(size, classes), [], []
    for points in torch.randn(2003, size).split([97, 499, 1407]):
        targets = torch.arange(len(points)) % classes
        # New points each round, or the fit would reuse its product.
        fresh = iter([model.fit(torch.randn_like(points), targets) for _ in range(3)])
        fits.append(best_times(lambda fresh=fresh: list(next(fresh)), partial(torch.mm, points, points.T), rounds=3))
        scores.append(best_times(partial(model, points), partial(torch.mm, points, model.directions.T)))
    yield joint_row(f"The mixture's fit to 97 / 499 / 1,407 embeddings of {size:,}, against their Gram matrix", fits)
    yield joint_row("Its scores for them, against the bare product", scores)


def recognizer(model: Path, sizes: dict[int, list[list[Tensor]]]) -> Iterator[Row]:
    """The floor runs the pipeline once over the sound. Beyond 30 s, and on a timeline, windows cover it twice."""
    loaded = emotion.load(model)
    once = in_batches(loaded.pipeline, RATE)
    same_sound = {id(clips): plain for each in sizes.values() for clips, plain in zip(each, sizes[RATE], strict=True)}

    def stream(clip: np.ndarray, rate: int) -> list[object]:
        size = round(CHUNK_SECONDS * rate)
        return list(loaded.stream((clip[start : start + size] for start in range(0, len(clip), size)), rate))

    def row(method: str, rate: int, ours: Contender) -> Row:
        what = f"Recognizer.{method}, {rate:,} Hz, against the pipeline alone"
        return race_sizes(what, sizes[rate], ours, lambda clips: once(same_sound[id(clips)]), rounds=2)

    for rate in RATES:
        yield row("predict", rate, on_each(partial(loaded.predict, sample_rate=rate)))
    yield row("predict_many", RATE, lambda clips: lambda: list(loaded.predict_many(clips, RATE)))
    yield row("timeline", RATE, on_each(partial(loaded.timeline, sample_rate=RATE)))
    for rate in RATE, 48000:
        yield row("stream in chunks of 20 ms", rate, on_each(partial(stream, rate=rate)))


def first_calls(model: Path) -> Iterator[Row]:
    for module, name, built, given in (
        *(("frontends", name, "()", "*sound") for name in ("Acoustic", "RastaPLP", "MFCC", "Lyon")),
        ("frontends.whisper", "Whisper", "('openai/whisper-tiny')", "*sound"),
        ("pipeline.voiced", "VoicedParts", "(16000).find", "*sound"),
        ("models", "Reservoir", "()", "*frames"),
        ("inference.recognizer", "load", f"({str(model)!r}, speech_test=False).predict", "sound[0], 16000"),
    ):
        script = FIRST_CALL.format(module=module, name=name, built=built, input=given)
        first, second = map(float, whole_process(sys.executable, "-c", script).output.split())
        yield Row(f"{name}, cold: import, build and one clip, against the next clip", duration(first), duration(second))
