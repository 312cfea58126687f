"""Runs a `Pipeline` in PyTorch, on the CPU or a GPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from emotion.data.background import parallel_map
from emotion.data.batching import batch_seconds
from emotion.devices import gpu_memory_errors
from emotion.inference.backend import Backend, Detail, Infer, Item, Result
from emotion.inference.raw_predictions import RawPredictions
from emotion.pcm import Samples
from emotion.pipeline.cues import Cues
from emotion.pipeline.level import trimmed_alone
from emotion.pipeline.pipeline import Pipeline, PipelineOutput
from emotion.ragged import pad
from emotion.targets import Classes, Ratings


class TorchBackend(Backend):
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, frontend = pipeline, pipeline.frontend
        self.labels, self.sample_rate, self.shortest = pipeline.labels, frontend.sample_rate, frontend.shortest
        self.columns = None if pipeline.takes_audio else frontend.width
        self.ranges, self.neutral_scores = None, {}
        if isinstance(target := pipeline.target, Ratings):
            ends = zip(target.lowest.tolist(), target.highest.tolist(), strict=True)
            self.ranges = dict(zip(self.labels, ends, strict=True))
        elif isinstance(target, Classes):
            scores = zip(self.labels, target.neutral_scores.tolist(), strict=True)
            self.neutral_scores = {label: score for label, score in scores if score}

    @property
    def pipeline(self) -> Pipeline:
        return self._pipeline

    @property
    def device(self) -> torch.device:
        return self.pipeline.temperature.device

    @property
    def cue_names(self) -> list[str]:
        return Cues(self.pipeline).term_names

    @property
    def batch_samples(self) -> int:
        return round(batch_seconds(self.device, self.pipeline.frontend, self.pipeline.model.encoder) * self.sample_rate)

    def inference_function(self, detail: Detail) -> Infer:
        if detail == "cues":
            return partial(self._infer, Cues(self.pipeline).of_clips)
        if detail == "scores":
            return partial(self._infer, lambda found: found.scores)
        return partial(self._infer, PipelineOutput.mean_embeddings if detail else lambda found: found.outputs[:, :0])

    def trim(self, samples: Samples, sample_rate: int) -> Samples:
        return trimmed_alone(samples, sample_rate)

    def parallel_map(self, work: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
        return (parallel_map if self.device.type == "cpu" and torch.get_num_threads() > 1 else map)(work, batches)

    @gpu_memory_errors()
    @torch.inference_mode()
    def _infer(
        self, measure: Callable[[PipelineOutput], Tensor], pieces: Sequence[Samples]
    ) -> tuple[RawPredictions, np.ndarray]:
        waveforms, lengths = pad([*map(torch.from_numpy, pieces)])
        found = self.pipeline.infer(waveforms.to(self.device), lengths.to(self.device))
        measured = found.outputs, found.familiar, found.seconds, measure(found)
        *raw, details = (tensor.double().numpy(force=True) for tensor in measured)
        return RawPredictions(*raw), details
