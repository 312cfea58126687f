"""Every verb as a whole process, beside its floor: a process that only imports its libraries and decodes its audio.

The ratio is the floor's time over ours. `default` races a whole run against its peer, and `predict` times an hour.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import EMOTION, Row, corpus, speed_row, train, whole_process
from benchmarks.survey import CLIP_SECONDS, joint_row, write
from emotion.audio import decode
from emotion.data.sources import load_manifest

#: A telephone's, a corpus's and a mobile phone's files.
FORMATS = (8000, ".wav", "mono"), (16000, ".flac", "mono"), (48000, ".m4a", "stereo")
#: The corpus is one EmoDB file in so many.
SAMPLING = 2
LONG_SECONDS, PLOTTED_SECONDS = 307.3, 59.3

FLOOR = """
import gc, os, sys
gc.disable()
import {libraries}
from emotion.audio import audio_files, decode
for path in sys.argv[1:]:
    for file in audio_files(path) if os.path.isdir(path) else [path]:
        decode(file, 16000)
os._exit(0)
"""


def run() -> Iterator[Row]:
    # Compiles the kernels, as the first run after installing does.
    train("data=demo")
    with tempfile.TemporaryDirectory() as scratch:
        places = [record(Path(scratch, str(rate)), rate, suffix, layout) for rate, suffix, layout in FORMATS]
        formats = " / ".join(f"{rate // 1000} kHz {layout} {suffix}" for rate, suffix, layout in FORMATS)
        times = [dict(timings(*place)) for place in places]
        yield Row(f"Half of EmoDB as {formats}", "")
        yield from (joint_row(what, [each[what] for each in times]) for what in times[0])

        folder, suffix = places[-1]
        emotion("plot", folder / f"clip{suffix}", folder / "plot.png")
        for name in "clip", "minute":
            audio = folder / f"{name}{suffix}"
            seconds = emotion("plot", audio, folder / "plot.png")
            yield speed_row(f"plot, a {name}", seconds, floor("torch, numba, matplotlib.figure", audio))
        seconds = emotion("export", folder / "runs/cold/model.safetensors", folder / "model.onnx")
        yield speed_row("export", seconds, floor("torch._dynamo, torch.onnx, onnxscript, onnxruntime"))
        yield speed_row("compare, three runs", emotion("compare", folder / "runs"), floor("numpy, rich.table, jinja2"))


def record(folder: Path, rate: int, suffix: str, layout: str) -> tuple[Path, str]:
    """Write a corpus of `<speaker>/<label>/` folders, a clip, a minute and a long recording."""
    utterances = load_manifest({"kind": "emodb", "path": str(corpus("emodb"))}, folder).utterances[::SAMPLING]
    clips = [decode(utterance.path, rate) for utterance in utterances]
    for each, clip in zip(utterances, clips, strict=True):
        write(Path(folder, "corpus", each.speaker, each.label, each.path.stem + suffix), clip, rate, layout)
    for name, seconds in ("clip", CLIP_SECONDS), ("minute", PLOTTED_SECONDS), ("long", LONG_SECONDS):
        write(folder / f"{name}{suffix}", np.concatenate(clips)[: round(seconds * rate)], rate, layout)
    return folder, suffix


def timings(folder: Path, suffix: str) -> Iterator[tuple[str, tuple[float, float]]]:
    recordings, model = folder / "corpus", folder / "runs/cold/model.safetensors"
    with_lightning, with_torch = floor("lightning, numba", recordings), floor("torch, numba", recordings)

    def configured(*words: object, run: str, cache: str) -> float:
        places = f"data.path={recordings}", f"cache_dir={folder / cache}", f"hydra.run.dir={folder / 'runs' / run}"
        return emotion(*words, "data=folder", *places)

    yield "check", (configured("check", run="check", cache="unused"), with_torch)
    yield "train, empty cache", (configured("train", run="cold", cache="cache"), with_lightning)
    yield "train, warm cache", (configured("train", run="warm", cache="cache"), with_lightning)
    yield "evaluate, empty cache", (configured("evaluate", model, run="scored", cache="other"), with_lightning)
    yield "cluster, warm cache", (configured("cluster", run="clusters", cache="cache"), with_lightning)
    yield "predict, the corpus", (emotion("predict", model, recordings), with_torch)
    for name, audio in ("a clip", folder / f"clip{suffix}"), ("five minutes", folder / f"long{suffix}"):
        yield f"predict, {name}", (emotion("predict", model, audio), floor("torch, numba", audio))


def emotion(*words: object) -> float:
    return whole_process(*EMOTION, *words).seconds


def floor(libraries: str, *audio: Path) -> float:
    return whole_process(sys.executable, "-c", FLOOR.format(libraries=libraries), *audio).seconds
