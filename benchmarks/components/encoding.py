"""From waveform to embedding beside openSMILE's ComParE extraction, on one thread each and the same decoded clips."""

from collections.abc import Iterator

import opensmile
import torch
from omegaconf import OmegaConf

from benchmarks.harness import Row, corpus, one_core, race
from emotion import experiment
from emotion.audio import audio_files, decode
from emotion.data.batching import CPU_SECONDS, similar_lengths
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad

CLIPS = 100


@torch.inference_mode()
def compared(name: str, pipeline: Pipeline) -> Row:
    paths, rate = audio_files(corpus(name)), pipeline.frontend.sample_rate
    clips = [decode(paths[number * len(paths) // CLIPS], rate) for number in range(CLIPS)]
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)

    def ours() -> None:
        for batch in similar_lengths([len(clip) / rate for clip in clips], CPU_SECONDS):
            pipeline.encode(*pipeline.trim(*pad([torch.from_numpy(clips[index]) for index in batch])))

    with one_core():
        return race(f"{name}: {CLIPS} evenly spaced clips", ours, lambda: [smile(clip, rate) for clip in clips])


def run() -> Iterator[Row]:
    defaults = experiment.compose("train", [])
    frontend, model = (OmegaConf.to_container(defaults[group]) for group in ("frontend", "model"))
    pipeline = Pipeline(labels=["a", "b"], frontend=frontend, model=model)
    for name in ("emodb", "ravdess"):
        yield compared(name, pipeline)
