"""A saved model, ready to label clips, long recordings and live audio."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from emotion.audio import AudioError
from emotion.errors import require
from emotion.inference.answers import Explanation, Prediction, RatedPrediction, Span, most_probable
from emotion.inference.backend import Backend, Detail
from emotion.inference.baseline import less_offset, speaker_offset
from emotion.inference.cutting import Cutter
from emotion.inference.inputs import UNNAMED, Array, Audio, audio_pieces, channel_of, chunk_pieces, name_of
from emotion.inference.lengths import Lengths
from emotion.inference.onnx_backend import OnnxBackend
from emotion.inference.onnx_file import read_exported
from emotion.inference.onnx_wire import is_exported
from emotion.inference.raw_predictions import effective_count
from emotion.inference.runner import RecordingResult, Runner
from emotion.inference.segments import Segment
from emotion.inference.summary import Summary, summary_of
from emotion.installs import needing_full_install

if TYPE_CHECKING:
    import torch

    from emotion.pipeline.pipeline import Pipeline

Result = TypeVar("Result")

WINDOW_SECONDS = 4.0
SHORTEST_WINDOW_SECONDS, LONGEST_WINDOW_SECONDS = 0.5, 30


class Recognizer:
    """Predicts emotions in recordings with a saved model.

    `audio` is a path, an open binary file, or samples with their `sample_rate`: NumPy, torch or a list.

    `channel` picks one channel, counted from 0. Without it, the channels are mixed down.
    A model on precomputed features takes a `.npy` file or an array of [time, columns] instead.
    """

    def __init__(
        self,
        model: "Pipeline | Backend",
        *,
        speech_test: bool = True,
        synthetic: bool = False,
        lengths: Lengths | None = None,
    ) -> None:
        if not isinstance(model, Backend):
            from emotion.inference.torch_backend import TorchBackend

            model = TorchBackend(model)
        self.backend = model
        self.lengths = lengths or Lengths()
        #: Whether audio must sound like speech to get a label. Digital silence never gets one.
        self.speech_test = speech_test
        #: Whether the model was trained on generated voices, and so knows nothing of real ones.
        self.synthetic = synthetic
        self._offset: np.ndarray | None = None

    @property
    def labels(self) -> list[str]:
        """The names of the classes, or of the ratings."""
        return self.backend.labels

    @property
    def regression(self) -> bool:
        """Whether it gives ratings, not classes."""
        return self.backend.regression

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest that each rating can be. Empty for a model of classes."""
        return self.backend.ranges or {}

    @property
    def takes_audio(self) -> bool:
        return self.backend.columns is None

    @property
    def cue_names(self) -> list[str]:
        """The names of the cues that `explain` gives. A model that cannot be explained raises an `InputError`."""
        return self.backend.cue_names

    @property
    def sample_rate(self) -> int:
        return self.backend.sample_rate

    @property
    def device(self) -> "torch.device | str":
        return self.backend.device

    @property
    def pipeline(self) -> "Pipeline":
        """The PyTorch module. An exported model has none."""
        return self.backend.pipeline

    def relative_to(
        self, baseline: Iterable[Audio], sample_rate: int | None = None, *, channel: int | None = None
    ) -> "Recognizer":
        """A recogniser for one speaker, given some recordings of their neutral speech. This one stays as it is."""
        neutral = self.backend.neutral_scores
        require(
            neutral,
            "A baseline needs a model that has learned the label 'neutral' and was calibrated on it. "
            "If this one has that label, train it again.",
        )
        require(not isinstance(baseline, str | os.PathLike), "relative_to takes a list of recordings, not one path.")
        runner, scores, seconds = self._runner("scores"), [], []
        for audio in baseline:
            if not (result := runner.run(channel_of(audio, channel), sample_rate)):
                raise AudioError(name_of(audio), "holds no speech, so it cannot be a baseline")
            scores.append(result.detail)
            seconds.append(result.seconds.sum())
        require(scores, "A baseline needs at least one recording.")
        relative = copy.copy(self)
        relative._offset = speaker_offset(np.average(scores, 0, seconds), sum(seconds), neutral, self.labels)
        return relative

    def predict(self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None) -> Prediction:
        """One answer for the recording. One that is longer than the training clips is cut at its pauses."""
        return self._prediction(self._runner().run(channel_of(audio, channel), sample_rate))

    def predict_many(
        self, recordings: Iterable[Audio], sample_rate: int | None = None, *, channel: int | None = None
    ) -> Iterator[Prediction | AudioError]:
        """`predict` for each recording, in order and in batches. One that cannot be used gives its error instead."""
        return _each(self._prediction, self._runner(), recordings, sample_rate, channel, "predict_many")

    def explain(self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None) -> Explanation:
        """The answer of `predict`, with each cue's contribution. A model that is not linear raises an `InputError`."""
        return self._explanation(self.cue_names, self._runner("cues").run(channel_of(audio, channel), sample_rate))

    def explain_many(
        self, recordings: Iterable[Audio], sample_rate: int | None = None, *, channel: int | None = None
    ) -> Iterator[Explanation | AudioError]:
        convert = partial(self._explanation, self.cue_names)
        return _each(convert, self._runner("cues"), recordings, sample_rate, channel, "explain_many")

    def embed(self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None) -> np.ndarray | None:
        """The recording's embedding as one float32 vector, or None where `predict` finds no speech."""
        return _vector(self._runner("embedding").run(channel_of(audio, channel), sample_rate))

    def embed_many(
        self, recordings: Iterable[Audio], sample_rate: int | None = None, *, channel: int | None = None
    ) -> Iterator[np.ndarray | AudioError | None]:
        return _each(_vector, self._runner("embedding"), recordings, sample_rate, channel, "embed_many")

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
        pieces = audio_pieces(channel_of(audio, channel), sample_rate, self.backend)
        return self._spans(self._cutter.segments(pieces, window), name_of(audio))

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
        pieces = chunk_pieces(chunks, sample_rate, self.backend, channel)
        found = self._cutter.segments(pieces, window)
        return (self._spans([segment], UNNAMED)[0] for segment in found)

    @property
    def _cutter(self) -> Cutter:
        return Cutter(self.lengths, self.sample_rate, self.backend.shortest, self.speech_test, self.backend.trim)

    def _runner(self, detail: Detail = None) -> Runner:
        infer = self.backend.inference_function(detail)
        if self._offset is not None:
            require(detail != "cues", "Cues explain the model's own answer, and not one relative to a baseline.")
            infer = infer if detail else partial(less_offset, self.backend.inference_function("scores"), self._offset)
        return Runner(self.backend, self._cutter, infer)

    def _spans(self, found: Iterable[Segment], name: object) -> list[Span]:
        return [
            self._prediction(result).between(start / self.sample_rate, end / self.sample_rate)
            for start, end, result in self._runner().run_segments(found, name)
        ]

    def _prediction(self, result: RecordingResult | None) -> Prediction:
        familiar = result.raw.flags[0] if result else None
        if self.regression:
            ratings = self._named(result.raw.logits[0]) if result else {}
            return RatedPrediction(None, {}, familiar=familiar, ratings=ratings)
        probabilities = self._named(result.raw.probabilities[0]) if result else {}
        return Prediction(most_probable(probabilities), probabilities, familiar=familiar)

    def _explanation(self, cue_names: list[str], result: RecordingResult | None) -> Explanation:
        if not result:
            return Explanation(self._prediction(None), {}, {})
        count = result.seconds.sum() ** 2 / np.square(result.seconds).sum()
        intercept, *terms = map(self._named, result.detail * effective_count(count, self.regression))
        return Explanation(self._prediction(result), intercept, dict(zip(cue_names, terms, strict=True)))

    def _named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.labels, values.tolist(), strict=True))

    def _require_window(self, seconds: float) -> None:
        require(self.takes_audio, "A model on precomputed features judges each sequence whole: no timeline.")
        shortest = max(SHORTEST_WINDOW_SECONDS, self.backend.shortest / self.sample_rate)
        require(
            isinstance(seconds, Real) and shortest <= seconds <= LONGEST_WINDOW_SECONDS,
            f"The window must last from {shortest:g} to {LONGEST_WINDOW_SECONDS} seconds, not {seconds!r}.",
        )


def load(
    path: str | os.PathLike[str], device: "str | torch.device" = "cpu", *, speech_test: bool | None = None
) -> Recognizer:
    """The recogniser in a model file or an exported file. By default, a model of speech labels only speech."""
    recognizer = (_from_exported if is_exported(Path(path)) else _from_model_file)(Path(path), device)
    if speech_test is not None:
        recognizer.speech_test = speech_test
    return recognizer


def _from_exported(path: Path, device: "str | torch.device") -> Recognizer:
    require(str(device) == "cpu", f"An exported model runs on the CPU, not on the device '{device}'.")
    exported = read_exported(path)
    info, backend = exported.info, OnnxBackend(exported, path)
    return Recognizer(backend, speech_test=info.speech_test, synthetic=info.synthetic, lengths=info.lengths)


def _from_model_file(path: Path, device: "str | torch.device") -> Recognizer:
    with needing_full_install(f"{path} is not an exported file, so it"):
        from emotion.devices import gpu_memory_errors, usable_device
        from emotion.inference.model_file import load_model

    target = usable_device(device)
    saved = load_model(path)
    with gpu_memory_errors():
        pipeline = saved.pipeline.to(target)
    return Recognizer(pipeline, speech_test=saved.speech, synthetic=saved.synthetic, lengths=saved.lengths)


def _each(
    convert: Callable[[RecordingResult | None], Result],
    runner: Runner,
    recordings: Iterable[Audio],
    sample_rate: int | None,
    channel: int | None,
    method: str,
) -> Iterator[Result | AudioError]:
    require(not isinstance(recordings, str | os.PathLike), f"{method} takes a list of recordings, not one path.")
    for result in runner.run_many((channel_of(audio, channel) for audio in recordings), sample_rate):
        yield result if isinstance(result, AudioError) else convert(result)


def _vector(result: RecordingResult | None) -> np.ndarray | None:
    return result.detail.astype(np.float32) if result else None
