"""Time and peak memory as the corpus grows. It needs up to 10 GB for temporary files.

`python -m benchmarks.commands.scale PART [SIZE]` runs one part: tenfold, many or capped.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import EMOTION, Finished, Row, corpus, data, duration, percents, train, whole_process
from emotion.audio import audio_files
from emotion.data.sources.demo import EMOTIONS
from emotion.data.voice import speak

RATE = 16000
#: The numbers of an utterance and its two copies.
EMBEDDING_SIZE = 3 * 6144
#: Lyon's 86 channels in float32, a frame every millisecond.
FEATURES = ("frontend=lyon", "frontend.bands=null", "frontend.hop=0.001")
FEATURE_BYTES_A_SECOND = 86 * 4 * 1000
MEMORY_CAP = 2_000_000_000


def tenfold(times: int = 10) -> Iterator[Row]:
    """RAVDESS, then up to ten changed copies of it in the same format."""
    # Compiles the kernels, as the first run after installing does.
    train("data=demo")
    metrics, small = train(*data("ravdess"))
    count = metrics["predictions"]
    yield cost(f"RAVDESS, {count:,} files", small)
    with tempfile.TemporaryDirectory() as scratch:
        random = np.random.default_rng(0)
        for path in audio_files(corpus("ravdess")):
            samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
            for copy in range(times):
                # A take's name counts once, so the copy's number becomes the first digit of its repetition.
                write(Path(scratch, f"{path.name[:15]}{copy}{path.name[16:]}"), varied(samples.mean(1), random), rate)
        metrics, large = train("data=ravdess", f"data.path={scratch}")
    assert metrics["predictions"] == times * count
    yield cost(f"{times} times as much distinct audio", large, f"{large.seconds / small.seconds:.1f} times as long")
    embeddings = 4 * EMBEDDING_SIZE * (times - 1) * count
    yield Row(
        "Growth of peak memory, beside that of the embeddings",
        f"{large.peak_gigabytes - small.peak_gigabytes:.2f} GB",
        f"{embeddings / 1e9:.2f} GB",
    )


def many(count: int = 100_000) -> Iterator[Row]:
    """Short utterances, with the default front end and model on one split."""
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch), count, seconds=0.4)
        _, finished = train("data=folder", f"data.path={scratch}", "protocol=holdout", "protocol.repeats=1")
    yield cost(f"{count:,} generated utterances of 0.4 s, one split and the final fit", finished)


def capped(count: int = 2000) -> Iterator[Row]:
    """The LSTM in a process that the kernel denies more memory than `MEMORY_CAP`."""
    with tempfile.TemporaryDirectory() as scratch:
        seconds = generate(Path(scratch, "audio"), count, seconds=4)
        finished = whole_process(
            *("prlimit", f"--data={MEMORY_CAP}", *EMOTION, "train", "model=lstm", *FEATURES, "prepare.level=false"),
            *("data=folder", f"data.path={scratch}/audio", "protocol=holdout", "protocol.repeats=1"),
            *("trainer.accelerator=cpu", "trainer.max_epochs=2", "cache_gigabytes=0"),
            *(f"cache_dir={scratch}/cache", f"hydra.run.dir={scratch}/run"),
        )
        uar = json.loads(Path(scratch, "run", "metrics.json").read_text())["uar"]
    features = seconds * FEATURE_BYTES_A_SECOND / 1e9
    what = f"The LSTM on {features:.1f} GB of features under a cap of {MEMORY_CAP / 1e9} GB, two epochs"
    yield cost(f"{what} (UAR {percents([uar])}, synthetic)", finished)


def generate(folder: Path, count: int, seconds: float) -> float:
    """Fill <speaker>/<label>/ with variations of a few synthetic takes, and return their total duration."""
    random, labels, samples = np.random.default_rng(0), list(EMOTIONS), 0
    takes = [speak(EMOTIONS[labels[seed % len(labels)]], seconds, seed) for seed in range(25 * len(labels))]
    for index in range(count):
        sound = varied(takes[index % len(takes)], random)
        write(folder / str(index // len(labels) % 50) / labels[index % len(labels)] / f"{index}.wav", sound, RATE)
        samples += len(sound)
    return samples / RATE


def varied(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Up to 5% faster or slower, with noise 55 dB under the peak."""
    changed = np.interp(np.arange(0, len(samples) - 1, random.uniform(0.95, 1.05)), np.arange(len(samples)), samples)
    return (changed + 10 ** (-55 / 20) * np.abs(changed).max() * random.standard_normal(len(changed))).clip(-1, 1)


def write(path: Path, samples: np.ndarray, rate: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, "PCM_16")


def cost(what: str, finished: Finished, ratio: str = "") -> Row:
    return Row(what, f"{duration(finished.seconds)}, {finished.peak_gigabytes:.2f} GB", ratio=ratio)


PARTS = {"tenfold": tenfold, "many": many, "capped": capped}


def run() -> Iterator[Row]:
    for part in PARTS.values():
        yield from part()


if __name__ == "__main__":
    for row in PARTS[sys.argv[1]](*map(int, sys.argv[2:])):
        print("|", " | ".join(astuple(row)), "|", flush=True)
