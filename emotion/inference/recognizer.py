"""A saved model, ready to label clips, long recordings and live audio."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Real
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from emotion.audio import AudioError
from emotion.data.background import read_ahead, side_by_side
from emotion.data.batching import POOLED_BATCHES, batch_seconds, gpu_memory_errors, similar_lengths
from emotion.devices import cuda_problem
from emotion.errors import InputError, require
from emotion.inference.answers import Judgements, Prediction, Span, most_probable
from emotion.inference.cutting import Cutter
from emotion.inference.inputs import UNNAMED, Array, Audio, audio_pieces, chunk_pieces, name_of, sequence_of
from emotion.inference.lengths import Lengths
from emotion.inference.model_file import load_model
from emotion.inference.segments import Segment, Sound, segments
from emotion.inference.speech import deserves_label
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad

Item = TypeVar("Item")
Result = TypeVar("Result")
Answer = TypeVar("Answer", bound=Prediction)

WINDOW_SECONDS = 4.0
SHORTEST_WINDOW_SECONDS, LONGEST_WINDOW_SECONDS = 0.5, 30
FILES_AHEAD = 8
NO_SPEECH = Prediction(None, {})

#: The pieces of a recording: a list if they fit in a batch, and otherwise yet to be read.
Opened = list[Sound] | Iterator[Sound]
#: A recording's name, and what came of opening it.
Attempt = tuple[object, Opened | AudioError]


class Recognizer:
    """`audio` is a path, an open binary file, or samples with their `sample_rate`: NumPy, torch or a list.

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
        return self.pipeline.labels

    @property
    def sample_rate(self) -> int:
        return self.pipeline.frontend.sample_rate

    @property
    def device(self) -> torch.device:
        return self.pipeline.temperature.device

    def predict(self, audio: Audio, sample_rate: int | None = None) -> Prediction:
        """One answer for the recording. One that is longer than the training clips is cut at its pauses."""
        return _finite(self._answer(self._open(audio, sample_rate)), name_of(audio))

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
            answers = self._answer_clips([opened for _, opened in pool if isinstance(opened, list)])
            for name, opened in pool:
                try:
                    if isinstance(opened, AudioError):
                        raise opened
                    yield _finite(next(answers) if isinstance(opened, list) else self._answer(opened), name)
                except AudioError as error:
                    yield error

    def timeline(self, audio: Audio, sample_rate: int | None = None, *, window: float = WINDOW_SECONDS) -> list[Span]:
        """Spans that cover the recording and follow its pauses. None is longer than `window` seconds."""
        self._require_window(window)
        found = segments(
            audio_pieces(audio, sample_rate, self.pipeline.frontend), self.sample_rate, window, self.speech_test
        )
        batches = self._batches(found, lambda segment: segment.end - segment.start)
        return [_finite(span, name_of(audio)) for spans in self._map(self._spans, batches) for span in spans]

    def stream(
        self, chunks: Iterable[Array], sample_rate: int | None = None, *, window: float = WINDOW_SECONDS
    ) -> Iterator[Span]:
        """The spans of `timeline`, each as soon as it has ended. Chunks are at the model's rate by default."""
        self._require_window(window)
        require(
            isinstance(chunks, Iterable) and not isinstance(chunks, bytes | bytearray | memoryview),
            f"stream takes chunks of samples, not {type(chunks).__name__}.",
        )
        found = segments(
            chunk_pieces(chunks, sample_rate, self.pipeline.frontend), self.sample_rate, window, self.speech_test
        )
        return (_finite(self._spans([segment])[0], UNNAMED) for segment in found)

    def _open(self, audio: Audio, sample_rate: int | None) -> Opened:
        if not self.pipeline.takes_audio:
            return [Sound(sequence_of(audio, self.pipeline.frontend.width))]
        pieces = self._cutter.pieces(audio_pieces(audio, sample_rate, self.pipeline.frontend))
        opening: list[Sound] = []
        for piece in pieces:
            opening.append(piece)
            if len(opening) > 1 and _size(opening) > self._batch_samples:
                return itertools.chain(opening, pieces)
        return opening

    def _pools(self, recordings: Iterable[Attempt]) -> Iterator[list[Attempt]]:
        """Runs of a few batches' worth of clips. A long recording ends its run, so that few files are open at once."""
        pool, held = [], 0
        for name, opened in recordings:
            pool.append((name, opened))
            held += _size(opened) if isinstance(opened, list) else 0
            if isinstance(opened, Iterator) or held >= POOLED_BATCHES * self._batch_samples:
                yield pool
                pool, held = [], 0
        yield pool

    def _answer(self, pieces: Opened) -> Prediction:
        """For one recording of any length. Only a few batches of its pieces are held at once."""

        def judge(batch: list[Sound]) -> tuple[Judgements, float]:
            return self._judge(batch), max(piece.speech for piece in batch)

        judged = list(self._map(judge, self._batches(pieces, lambda piece: len(piece.samples))))
        if not judged:
            return NO_SPEECH
        batches, speech = zip(*judged, strict=True)
        together = Judgements(*map(np.concatenate, zip(*batches, strict=True)))
        return self._predictions(together.combined(np.zeros(len(together.seconds), int)), [max(speech)])[0]

    def _answer_clips(self, clips: Sequence[list[Sound]]) -> Iterator[Prediction]:
        """In their own order, though those of similar length are judged together."""
        groups = similar_lengths([*map(_size, clips)], self._batch_samples)
        answers = self._map(self._answer_batch, ([clips[index] for index in group] for group in groups))
        by_index = dict(zip(itertools.chain(*groups), itertools.chain(*answers), strict=True))
        return (by_index[index] for index in range(len(clips)))

    def _spans(self, batch: list[Segment]) -> list[Span]:
        cut = self._cutter.cut
        answers = self._answer_batch(
            [[Sound(piece, sound.speech) for piece in cut(sound.samples)] if sound else [] for _, _, sound in batch]
        )
        return [
            Span(**vars(answer), start=start / self.sample_rate, end=end / self.sample_rate)
            for (start, end, _), answer in zip(batch, answers, strict=True)
        ]

    def _answer_batch(self, recordings: list[list[Sound]]) -> list[Prediction]:
        """For recordings that fit in one batch, each as its pieces."""
        if not (heard := [pieces for pieces in recordings if pieces]):
            return [NO_SPEECH] * len(recordings)
        owners = np.repeat(np.arange(len(heard)), [*map(len, heard)])
        judged = self._judge([*itertools.chain(*heard)]).combined(owners)
        answers = iter(self._predictions(judged, [max(piece.speech for piece in pieces) for pieces in heard]))
        return [next(answers) if pieces else NO_SPEECH for pieces in recordings]

    def _predictions(self, judged: Judgements, speech: Sequence[float]) -> list[Prediction]:
        answers = []
        for row, familiar, score in zip(judged.probabilities.tolist(), judged.flags, speech, strict=True):
            probabilities = dict(zip(self.labels, row, strict=True))
            answer = Prediction(most_probable(probabilities), probabilities, familiar=familiar)
            answers.append(answer if deserves_label(score, familiar) else NO_SPEECH)
        return answers

    @gpu_memory_errors()
    @torch.inference_mode()
    def _judge(self, pieces: Sequence[Sound]) -> Judgements:
        waveforms, lengths = pad([torch.from_numpy(piece.samples) for piece in pieces])
        judged = self.pipeline.judge(waveforms.to(self.device), lengths.to(self.device))
        return Judgements(*(tensor.double().numpy(force=True) for tensor in judged))

    def _batches(self, items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
        """Runs of items whose padded size fits in a batch."""
        batch: list[Item] = []
        longest = 0
        for item in items:
            if batch and (len(batch) + 1) * max(longest, size_of(item)) > self._batch_samples:
                yield batch
                batch, longest = [], 0
            batch.append(item)
            longest = max(longest, size_of(item))
        if batch:
            yield batch

    def _map(self, work: Callable[[Item], Result], batches: Iterator[Item]) -> Iterator[Result]:
        """The CPU's threads take a batch each, unless there is only one."""
        opening = list(itertools.islice(batches, 2))
        divisible = self.device.type == "cpu" and min(len(opening), torch.get_num_threads()) > 1
        return (side_by_side if divisible else map)(work, itertools.chain(opening, batches))

    def _require_window(self, seconds: float) -> None:
        require(self.pipeline.takes_audio, "A model on precomputed features judges each sequence whole: no timeline.")
        shortest = max(SHORTEST_WINDOW_SECONDS, self.pipeline.frontend.shortest / self.sample_rate)
        require(
            isinstance(seconds, Real) and shortest <= seconds <= LONGEST_WINDOW_SECONDS,
            f"The window must last from {shortest:g} to {LONGEST_WINDOW_SECONDS} seconds, not {seconds!r}.",
        )

    @property
    def _cutter(self) -> Cutter:
        return Cutter(self.lengths, self.sample_rate, self.pipeline.frontend.shortest, self.speech_test)

    @property
    def _batch_samples(self) -> int:
        return round(batch_seconds(self.device, self.pipeline.frontend, self.pipeline.model.encoder) * self.sample_rate)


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


def _size(pieces: Sequence[Sound]) -> int:
    """In samples, once they are padded."""
    return len(pieces) * max((len(piece.samples) for piece in pieces), default=0)


def _finite(answer: Answer, name: object) -> Answer:
    if not all(map(math.isfinite, answer.probabilities.values())):
        raise AudioError(name, "the model gives no finite answer: its input or its weights are too large")
    return answer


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
