"""Prediction: start-up, one clip, a long recording, and the size of the model file."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import opensmile

import emotion
from benchmarks.harness import EMOTION, Row, best_times, corpus, data, duration, race, threads, whole_process
from benchmarks.survey import write
from emotion.audio import audio_files, decode
from emotion.inference.speech import speech_score

RATE = 16000


def run() -> Iterator[Row]:
    speech = np.concatenate([decode(path, RATE) for path in audio_files(corpus("emodb"))])
    with tempfile.TemporaryDirectory() as scratch:
        whole_process(*EMOTION, "train", *data("emodb"), f"cache_dir={scratch}/cache", f"hydra.run.dir={scratch}/run")
        model = Path(scratch, "run", "model.safetensors")
        yield Row("The default model's file, EmoDB", f"{model.stat().st_size / 1e6:.2f} MB")
        yield from one_clip(model, speech[: 3 * RATE])
        clip, *long = (write(Path(scratch, f"{n}.wav"), np.resize(speech, n * RATE), RATE) for n in (3, 360, 3600))
        yield start_up(model, clip)
        yield from long_recording(model, *long)


def one_clip(model: Path, clip: np.ndarray) -> Iterator[Row]:
    recognizer = emotion.load(model)
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)
    with threads(1):
        what = "A loaded model on a 3 s clip, against ComParE extraction alone, one thread each"
        yield race(what, lambda: recognizer.predict(clip, RATE), lambda: smile(clip, RATE), rounds=30)
        yield Row("Speech detection's part in that", duration(*best_times(lambda: speech_score(clip, RATE), rounds=30)))


def start_up(model: Path, clip: Path) -> Row:
    ours, peer = best_times(
        lambda: whole_process(*EMOTION, "predict", model, clip),
        lambda: whole_process(sys.executable, "-c", "import torch"),
    )
    what = "`emotion predict` on one clip, whole process, against `import torch`"
    return Row(what, duration(ours), duration(peer), f"{ours / peer:.2f}× its time")


def long_recording(model: Path, six_minutes: Path, hour: Path) -> Iterator[Row]:
    short, long = (whole_process(*EMOTION, "predict", model, path) for path in (six_minutes, hour))
    what = "One hour against six minutes, whole process"
    yield Row(what, duration(long.seconds), duration(short.seconds), f"{long.seconds / short.seconds:.2f}× the time")
    peaks = long.peak_gigabytes, short.peak_gigabytes
    yield Row(what, *(f"{peak:.2f} GB" for peak in peaks), f"{peaks[0] / peaks[1]:.2f}× the memory")
