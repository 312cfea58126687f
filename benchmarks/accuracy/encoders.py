"""Frozen encoders with their default layers, on every second clip of EmoDB. It takes about ten minutes of CPU."""

import shutil
import tempfile
from collections.abc import Iterator

from benchmarks.harness import Row, corpus, percents, train
from emotion.audio import audio_files

ENCODERS = {"openai/whisper-small": "whisper", "facebook/w2v-bert-2.0": "huggingface"}
#: One clip in so many is used, in the order of their names.
SAMPLING = 2


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        clips = [shutil.copy(file, folder) for file in sorted(audio_files(corpus("emodb")))[::SAMPLING]]
        for name, kind in ENCODERS.items():
            encoder = f"frontend={kind}", f"frontend.name={name}"
            metrics, finished = train("data=emodb", f"data.path={folder}", *encoder, "augment=none")
            yield Row(f"{name}, {len(clips)} EmoDB clips: UAR", percents([metrics["uar"]]))
            yield Row("Its 95% interval", percents(metrics["uar_interval"]))
            yield Row("Its peak memory", f"{finished.peak_gigabytes:.1f} GB")
