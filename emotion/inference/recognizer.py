"""A saved model, ready to label clips, long recordings and live audio."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Real
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from emotion.audio import AudioError
from emotion.data.batching import gpu_memory_errors
from emotion.devices import cuda_problem
from emotion.errors import InputError, require
from emotion.inference.answers import Explanation, Prediction, RatedPrediction, Span, most_probable, worth
from emotion.inference.cutting import Cutter
from emotion.inference.hearing import Heard, Listener
from emotion.inference.inputs import UNNAMED, Array, Audio, audio_pieces, channel_of, chunk_pieces, name_of
from emotion.inference.lengths import Lengths
from emotion.inference.model_file import load_model
from emotion.inference.segments import Segment, segments
from emotion.inference.summary import Summary, summary_of
from emotion.pipeline.cues import Cues
from emotion.pipeline.pipeline import Findings, Pipeline

Result = TypeVar("Result")

WINDOW_SECONDS = 4.0
SHORTEST_WINDOW_SECONDS, LONGEST_WINDOW_SECONDS = 0.5, 30


class Recognizer:
    """`audio` is a path, an open binary file, or samples with their `sample_rate`: NumPy, torch or a list.

    `channel` picks one channel, counted from 0. Without it, the channels are mixed down.
    A model on precomputed features takes a `.npy` file or an array of [time, columns] instead.
    """

    def __init__(
        self, pipeline: Pipeline, *, speech_test: bool = True, synthetic: bool = False, lengths: Lengths | None = None
    ) -> None:
        self.pipeline = pipeline
        self.lengths = lengths or Lengths()
        #: Whether audio must sound like speech to get a label. Digital silence never gets one.
        self.speech_test = speech_test
        #: Whether the model was trained on generated voices, and so knows nothing of real ones.
        self.synthetic = synthetic

    @property
    def labels(self) -> list[str]:
        """The names of the classes, or of the ratings."""
        return self.pipeline.labels

    @property
    def sample_rate(self) -> int:
        return self.pipeline.frontend.sample_rate

    @property
    def device(self) -> torch.device:
        return self.pipeline.temperature.device

    def predict(self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None) -> Prediction:
        """One answer for the recording. One that is longer than the training clips is cut at its pauses."""
        return self._prediction(self._listener().hear(channel_of(audio, channel), sample_rate))

    def predict_many(
        self, recordings: Iterable[Audio], sample_rate: int | None = None, *, channel: int | None = None
    ) -> Iterator[Prediction | AudioError]:
        """`predict` for each recording, in order and in batches. One that cannot be used gives its error instead."""
        return _each(self._prediction, self._listener(), recordings, sample_rate, channel, "predict_many")

    def explain(self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None) -> Explanation:
        """The answer of `predict`, with each cue's contribution. A model that is not linear raises an `InputError`."""
        cues = Cues(self.pipeline)
        return self._explanation(cues, self._listener(cues.of_clips).hear(channel_of(audio, channel), sample_rate))

    def explain_many(
        self, recordings: Iterable[Audio], sample_rate: int | None = None, *, channel: int | None = None
    ) -> Iterator[Explanation | AudioError]:
        cues = Cues(self.pipeline)
        listener = self._listener(cues.of_clips)
        return _each(partial(self._explanation, cues), listener, recordings, sample_rate, channel, "explain_many")

    def embed(self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None) -> np.ndarray | None:
        """The model's summary of the recording as one float32 vector, or None where `predict` finds no speech."""
        return _vector(self._listener(Findings.mean_summaries).hear(channel_of(audio, channel), sample_rate))

    def embed_many(
        self, recordings: Iterable[Audio], sample_rate: int | None = None, *, channel: int | None = None
    ) -> Iterator[np.ndarray | AudioError | None]:
        return _each(_vector, self._listener(Findings.mean_summaries), recordings, sample_rate, channel, "embed_many")

    def timeline(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        window: float = WINDOW_SECONDS,
        channel: int | None = None,
    ) -> list[Span]:
        """Spans that cover the recording and follow its pauses. None is longer than `window` seconds."""
        self._require_window(window)
        pieces = audio_pieces(channel_of(audio, channel), sample_rate, self.pipeline.frontend)
        return self._spans(segments(pieces, self.sample_rate, window, self.speech_test), name_of(audio))

    def summary(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        window: float = WINDOW_SECONDS,
        channel: int | None = None,
    ) -> Summary:
        """The timeline in brief: the seconds of speech, and each label's share of them and strongest moment."""
        return summary_of(self.timeline(audio, sample_rate, window=window, channel=channel))

    def stream(
        self,
        chunks: Iterable[Array],
        sample_rate: int | None = None,
        *,
        window: float = WINDOW_SECONDS,
        channel: int | None = None,
    ) -> Iterator[Span]:
        """The spans of `timeline`, each as soon as it has ended. Chunks are at the model's rate by default."""
        self._require_window(window)
        require(
            isinstance(chunks, Iterable) and not isinstance(chunks, bytes | bytearray | memoryview),
            f"stream takes chunks of samples, not {type(chunks).__name__}.",
        )
        pieces = chunk_pieces(chunks, sample_rate, self.pipeline.frontend, channel)
        found = segments(pieces, self.sample_rate, window, self.speech_test)
        return (self._spans([segment], UNNAMED)[0] for segment in found)

    def _listener(self, detail: Callable[[Findings], torch.Tensor] | None = None) -> Listener:
        cutter = Cutter(self.lengths, self.sample_rate, self.pipeline.frontend.shortest, self.speech_test)
        return Listener(self.pipeline, cutter, detail)

    def _spans(self, found: Iterable[Segment], name: object) -> list[Span]:
        return [
            self._prediction(heard).between(start / self.sample_rate, end / self.sample_rate)
            for start, end, heard in self._listener().hear_segments(found, name)
        ]

    def _prediction(self, heard: Heard | None) -> Prediction:
        familiar = heard.judged.flags[0] if heard else None
        if self.pipeline.target.regression:
            ratings = self._named(heard.judged.logits[0]) if heard else {}
            return RatedPrediction(None, {}, familiar=familiar, ratings=ratings)
        probabilities = self._named(heard.judged.probabilities[0]) if heard else {}
        return Prediction(most_probable(probabilities), probabilities, familiar=familiar)

    def _explanation(self, cues: Cues, heard: Heard | None) -> Explanation:
        if not heard:
            return Explanation(self._prediction(None), {}, {})
        count = heard.seconds.sum() ** 2 / np.square(heard.seconds).sum()
        baseline, *terms = map(self._named, heard.detail * worth(count, self.pipeline.target.regression))
        return Explanation(self._prediction(heard), baseline, dict(zip(cues.term_names, terms, strict=True)))

    def _named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.labels, values.tolist(), strict=True))

    def _require_window(self, seconds: float) -> None:
        require(self.pipeline.takes_audio, "A model on precomputed features judges each sequence whole: no timeline.")
        shortest = max(SHORTEST_WINDOW_SECONDS, self.pipeline.frontend.shortest / self.sample_rate)
        require(
            isinstance(seconds, Real) and shortest <= seconds <= LONGEST_WINDOW_SECONDS,
            f"The window must last from {shortest:g} to {LONGEST_WINDOW_SECONDS} seconds, not {seconds!r}.",
        )


def load(
    path: str | os.PathLike[str], device: str | torch.device = "cpu", *, speech_test: bool | None = None
) -> Recognizer:
    """The recogniser in a model file. By default, one that was trained on speech labels only speech."""
    target = _usable_device(device)
    saved = load_model(Path(path))
    speech_test = saved.speech if speech_test is None else speech_test
    with gpu_memory_errors():
        pipeline = saved.pipeline.to(target)
    return Recognizer(pipeline, speech_test=speech_test, synthetic=saved.synthetic, lengths=saved.lengths)


def _each(
    conclude: Callable[[Heard | None], Result],
    listener: Listener,
    recordings: Iterable[Audio],
    sample_rate: int | None,
    channel: int | None,
    method: str,
) -> Iterator[Result | AudioError]:
    require(not isinstance(recordings, str | os.PathLike), f"{method} takes a list of recordings, not one path.")
    for heard in listener.hear_many((channel_of(audio, channel) for audio in recordings), sample_rate):
        yield heard if isinstance(heard, AudioError) else conclude(heard)


def _vector(heard: Heard | None) -> np.ndarray | None:
    return heard.detail.astype(np.float32) if heard else None


def _usable_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"There is no device {name!r}. Choose cpu, cuda, cuda:1, ...") from None
    require(device.type in ("cpu", "cuda"), f"The device '{device}' is not supported. Choose cpu, cuda, cuda:1, ...")
    if device.type == "cuda":
        require(not cuda_problem(), f"The device '{name}' cannot be used, because {cuda_problem()}.")
        count = torch.cuda.device_count()
        require(0 <= (device.index or 0) < count, f"There is no device '{name}': PyTorch finds {count} CUDA GPUs here.")
    return device
