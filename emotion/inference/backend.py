"""What runs a model for a `Recognizer`: PyTorch, or ONNX Runtime. All else in prediction is shared, and is NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np

from emotion.inference.raw_predictions import RawPredictions
from emotion.pcm import Samples

if TYPE_CHECKING:
    import torch

    from emotion.pipeline.pipeline import Pipeline

Item = TypeVar("Item")
Result = TypeVar("Result")

#: What to measure of each piece beside its answer: its embedding, its scores before uncertainty flattens them,
#: or [1 + cues, labels] terms of its logits.
Detail = Literal["embedding", "scores", "cues"] | None
#: A batch of pieces -> a raw prediction for each, and [pieces, ...] details. All are float64.
Infer = Callable[[Sequence[Samples]], tuple[RawPredictions, np.ndarray]]


class Backend(ABC):
    labels: list[str]
    #: The lowest and highest of each rating. None for a model of classes.
    ranges: dict[str, tuple[float, float]] | None
    #: The typical scores of neutral speech by unheard speakers. Empty if they are not known.
    neutral_scores: dict[str, float]
    sample_rate: int
    #: The fewest samples that the model takes.
    shortest: int
    #: The width of the sequences that it takes in place of audio, if it does.
    columns: int | None = None

    @property
    def regression(self) -> bool:
        return self.ranges is not None

    @property
    @abstractmethod
    def pipeline(self) -> "Pipeline": ...

    @property
    @abstractmethod
    def device(self) -> "torch.device | str": ...

    @property
    @abstractmethod
    def cue_names(self) -> list[str]:
        """The names of the terms after the intercept. An `InputError` if the model cannot be explained."""

    @property
    @abstractmethod
    def batch_samples(self) -> int:
        """The most samples in a batch, once it is padded."""

    @abstractmethod
    def inference_function(self, detail: Detail) -> Infer: ...

    @abstractmethod
    def trim(self, samples: Samples, sample_rate: int) -> Samples:
        """A clip as `TrimAndLevel` leaves it, for the speech test."""

    @abstractmethod
    def parallel_map(self, work: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
        """`map` over several batches, with a thread for each where that is faster."""
