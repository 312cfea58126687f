"""A saved model, ready to label audio."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from emotion.audio import convert
from emotion.data.manifest import Utterance
from emotion.data.reading import read_utterance
from emotion.inference.model_file import load_model
from emotion.pipeline.pipeline import Pipeline


@dataclass(frozen=True)
class Prediction:
    label: str | None
    probabilities: dict[str, float]


class Recognizer:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline

    @torch.inference_mode()
    def predict(self, audio: str | Path | np.ndarray, sample_rate: int | None = None) -> Prediction:
        frontend, labels = self.pipeline.frontend, self.pipeline.labels
        if isinstance(audio, str | Path):
            samples, _ = read_utterance(Utterance(Path(audio)), frontend)
        else:
            samples = np.concatenate([*convert([audio], sample_rate, frontend.sample_rate)])
        probabilities = self.pipeline(torch.from_numpy(samples)[None], torch.tensor([len(samples)]))[0]
        return Prediction(labels[int(probabilities.argmax())], dict(zip(labels, probabilities.tolist(), strict=True)))


def load(path: str | Path) -> Recognizer:
    return Recognizer(load_model(Path(path)).pipeline)
