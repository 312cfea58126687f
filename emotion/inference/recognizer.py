"""A saved model, ready to label clips, long recordings and live audio."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from pathlib import Path

import numpy as np
import torch

from emotion.audio import AudioError, Samples
from emotion.data.background import read_ahead, side_by_side
from emotion.data.batching import POOLED_BATCHES, batch_seconds, gpu_memory_errors, similar_lengths
from emotion.errors import InputError, require
from emotion.inference.answers import Prediction, Span, most_probable, summary
from emotion.inference.inputs import UNNAMED, Array, Audio, audio_pieces, chunk_pieces, name_of, sequence_of
from emotion.inference.model_file import load_model
from emotion.inference.speech import holds_sound, holds_speech
from emotion.inference.windows import Window, windows
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad

#: A recording up to this long is judged whole, as the training utterances were.
WHOLE_SECONDS = 30
WINDOW_SECONDS = 4.0
SHORTEST_WINDOW_SECONDS = 0.5
#: Speech is sought this far around a span, so that a short word on the border of two is not lost to both.
MARGIN_SECONDS = 0.25
FILES_AHEAD = 8

#: A clip's one window, or the samples of a longer recording, yet to be read.
Opened = Window | Iterator[Samples]
#: A recording's name, and what came of opening it.
Attempt = tuple[object, Opened | AudioError]


class Recognizer:
    """`audio` is a path, an open binary file, or samples with their `sample_rate`: NumPy, torch or a list.

    A model on precomputed features takes a `.npy` file or an array of [time, columns] instead.
    """

    def __init__(self, pipeline: Pipeline, *, speech_test: bool = True, synthetic: bool = False) -> None:
        self.pipeline = pipeline
        #: Whether audio must sound like speech to get a label. Digital silence never gets one.
        self.speech_test = speech_test
        #: Whether the model was trained on generated voices, and so knows nothing of real ones.
        self.synthetic = synthetic

    @property
    def labels(self) -> list[str]:
        return self.pipeline.labels

    @property
    def sample_rate(self) -> int:
        return self.pipeline.frontend.sample_rate

    @property
    def device(self) -> torch.device:
        return self.pipeline.temperature.device

    def predict(self, audio: Audio, sample_rate: int | None = None) -> Prediction:
        """One answer for the recording. Beyond 30 s it is the mean over the windows that hold speech."""
        name, opened = name_of(audio), self._open(audio, sample_rate)
        return _untimed(self._judge([opened])[0], name) if isinstance(opened, Window) else self._summary(opened, name)

    def predict_many(
        self, recordings: Iterable[Audio], sample_rate: int | None = None
    ) -> Iterator[Prediction | AudioError]:
        """`predict` for each recording, in order and in batches. One that cannot be used gives its error instead."""
        require(not isinstance(recordings, str | os.PathLike), "predict_many takes a list of recordings, not one path.")

        def attempt(audio: Audio) -> Attempt:
            try:
                return name_of(audio), self._open(audio, sample_rate)
            except AudioError as error:
                return name_of(audio), error

        for pool in self._pools(read_ahead(attempt, recordings, FILES_AHEAD)):
            spans = self._judge_clips([opened for _, opened in pool if isinstance(opened, Window)])
            for name, opened in pool:
                try:
                    if isinstance(opened, Window):
                        yield _untimed(next(spans), name)
                    else:
                        yield opened if isinstance(opened, AudioError) else self._summary(opened, name)
                except AudioError as error:
                    yield error

    def timeline(self, audio: Audio, sample_rate: int | None = None, *, window: float = WINDOW_SECONDS) -> list[Span]:
        """Spans that cover the recording, one for each window of `window` seconds. Windows overlap by half."""
        size = self._window_size(window)
        return list(self._spans(audio_pieces(audio, sample_rate, self.pipeline.frontend), size, name_of(audio)))

    def stream(
        self, chunks: Iterable[Array], sample_rate: int | None = None, *, window: float = WINDOW_SECONDS
    ) -> Iterator[Span]:
        """The spans of `timeline`, each as soon as its window is full. Chunks are at the model's rate by default."""
        size = self._window_size(window)
        require(isinstance(chunks, Iterable), f"stream takes chunks of samples, not {type(chunks).__name__}.")
        pieces = chunk_pieces(chunks, sample_rate, self.pipeline.frontend)
        return (_finite(self._judge([each])[0], UNNAMED) for each in windows(pieces, size))

    def _open(self, audio: Audio, sample_rate: int | None) -> Opened:
        frontend = self.pipeline.frontend
        if not self.pipeline.takes_audio:
            return Window.whole(sequence_of(audio, frontend.width))
        pieces = audio_pieces(audio, sample_rate, frontend)
        opening, count = [], 0
        for piece in pieces:
            opening.append(piece)
            count += len(piece)
            if count > WHOLE_SECONDS * self.sample_rate:
                return itertools.chain(opening, pieces)
        return Window.whole(np.concatenate(opening))

    def _pools(self, recordings: Iterable[Attempt]) -> Iterator[list[Attempt]]:
        """Runs of a few batches' worth of clips. A long recording ends its run, so that few files are open at once."""
        pool, held = [], 0
        for name, opened in recordings:
            pool.append((name, opened))
            held += len(opened.samples) if isinstance(opened, Window) else 0
            if isinstance(opened, Iterator) or held >= POOLED_BATCHES * self._batch_samples:
                yield pool
                pool, held = [], 0
        yield pool

    def _summary(self, pieces: Iterable[Samples], name: object) -> Prediction:
        return summary(self._spans(pieces, self._window_size(WINDOW_SECONDS), name))

    def _spans(self, pieces: Iterable[Samples], size: int, name: object) -> Iterator[Span]:
        waiting = windows(pieces, size)
        batches = iter(lambda: list(itertools.islice(waiting, self._batch_samples // size)), [])
        return (_finite(span, name) for span in self._judge_batches(batches))

    def _judge_clips(self, clips: Sequence[Window]) -> Iterator[Span]:
        """In their own order, though those of similar length are judged together."""
        groups = similar_lengths([len(clip.samples) for clip in clips], self._batch_samples)
        spans = self._judge_batches([clips[index] for index in group] for group in groups)
        by_index = dict(zip(itertools.chain(*groups), spans, strict=True))
        return (by_index[index] for index in range(len(clips)))

    def _judge_batches(self, batches: Iterator[list[Window]]) -> Iterator[Span]:
        """The CPU's threads take a batch each, unless there is only one."""
        opening = list(itertools.islice(batches, 2))
        divisible = self.device.type == "cpu" and min(len(opening), torch.get_num_threads()) > 1
        apply = side_by_side if divisible else map
        return itertools.chain.from_iterable(apply(self._judge, itertools.chain(opening, batches)))

    @gpu_memory_errors()
    @torch.inference_mode()
    def _judge(self, batch: Sequence[Window]) -> list[Span]:
        probabilities: list[dict[str, float]] = [{} for _ in batch]
        if heard := [index for index, window in enumerate(batch) if self._deserves_label(window)]:
            waveforms, lengths = pad([torch.from_numpy(batch[index].samples) for index in heard])
            rows = self.pipeline(waveforms.to(self.device), lengths.to(self.device)).tolist()
            for index, row in zip(heard, rows, strict=True):
                probabilities[index] = dict(zip(self.labels, row, strict=True))
        return [
            Span(most_probable(answer), answer, window.start / self.sample_rate, window.end / self.sample_rate)
            for window, answer in zip(batch, probabilities, strict=True)
        ]

    def _deserves_label(self, window: Window) -> bool:
        if not self.pipeline.takes_audio:
            return True
        samples = window.stretch(round(MARGIN_SECONDS * self.sample_rate))
        return holds_speech(samples, self.sample_rate) if self.speech_test else holds_sound(samples)

    def _window_size(self, seconds: float) -> int:
        require(self.pipeline.takes_audio, "A model on precomputed features judges each sequence whole: no timeline.")
        shortest = max(SHORTEST_WINDOW_SECONDS, self.pipeline.frontend.shortest / self.sample_rate)
        require(
            isinstance(seconds, Real) and shortest <= seconds <= WHOLE_SECONDS,
            f"The window must last from {shortest:g} to {WHOLE_SECONDS} seconds, not {seconds!r}.",
        )
        return round(seconds * self.sample_rate)

    @property
    def _batch_samples(self) -> int:
        return round(batch_seconds(self.device, self.pipeline.frontend) * self.sample_rate)


def load(
    path: str | os.PathLike[str], device: str | torch.device = "cpu", *, speech_test: bool | None = None
) -> Recognizer:
    """The recogniser in a model file. By default, one that was trained on speech labels only speech."""
    target = _usable_device(device)
    saved = load_model(Path(path))
    speech_test = saved.speech if speech_test is None else speech_test
    with gpu_memory_errors():
        return Recognizer(saved.pipeline.to(target), speech_test=speech_test, synthetic=saved.synthetic)


def _finite(span: Span, name: object) -> Span:
    if not all(map(math.isfinite, span.probabilities.values())):
        raise AudioError(name, "the model gives no finite answer: its input or its weights are too large")
    return span


def _untimed(span: Span, name: object) -> Prediction:
    return Prediction(span.label, _finite(span, name).probabilities)


def _usable_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"There is no device {name!r}. Choose cpu, cuda, cuda:1, ...") from None
    require(device.type in ("cpu", "cuda"), f"The device '{device}' is not supported. Choose cpu, cuda, cuda:1, ...")
    if device.type == "cuda":
        count = torch.cuda.device_count()
        require(0 <= (device.index or 0) < count, f"There is no device '{name}': PyTorch finds {count} CUDA GPUs here.")
    return device
