"""Peak memory on audio that must be resampled and mixed down, beside that on the same audio at 16 kHz in mono.

`python -m benchmarks.commands.memory FOLDER [VERB...]` keeps the converted copies in FOLDER, and runs only those verbs.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import EMOTION, Row, corpus, train, whole_process
from emotion.audio import audio_files, decode

VERBS = ("check", "train")
#: Each corpus with a rate and a number of channels. nEMO is recorded at 24 kHz.
CASES = (("nemo", 24000, 1), ("ravdess", 48000, 2))


def converted(name: str, rate: int, channels: int, folder: Path) -> Path:
    copy = folder / f"{name}-{rate}-{channels}"
    for path in audio_files(corpus(name)):
        if not (target := copy / path.relative_to(corpus(name))).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(target, np.tile(decode(path, rate).clip(-1, 1)[:, None], channels), rate, "PCM_16")
    return copy


def peak(verb: str, name: str, path: Path) -> float:
    data = f"data={name}", f"data.path={path}"
    return (train(*data)[1] if verb == "train" else whole_process(*EMOTION, verb, *data)).peak_gigabytes


def measure(folder: Path, verbs: Sequence[str]) -> Iterator[Row]:
    if "train" in verbs:
        # Compiling the kernels would add to the first run's peak.
        train("data=demo")
    for name, rate, channels in CASES:
        copies = converted(name, rate, channels, folder), converted(name, 16000, 1, folder)
        for verb in verbs:
            ours, plain = (peak(verb, name, copy) for copy in copies)
            what = f"`emotion {verb}`, {name} at {rate / 1000:g} kHz in {'mono' if channels == 1 else 'stereo'}"
            yield Row(what, f"{ours:.2f} GB", f"{plain:.2f} GB at 16 kHz", f"{ours / plain:.2f}×")


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from measure(Path(scratch), VERBS)


if __name__ == "__main__":
    for row in measure(Path(sys.argv[1]).resolve(), sys.argv[2:] or VERBS):
        print("|", " | ".join(astuple(row)), "|", flush=True)
