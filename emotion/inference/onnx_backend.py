"""Runs an exported file in ONNX Runtime, on the CPU and without PyTorch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from emotion.data.background import read_ahead, usable_threads
from emotion.errors import InputError, require
from emotion.inference.backend import Backend, Detail, Infer, Item, Result
from emotion.inference.onnx_file import Exported
from emotion.inference.onnx_wire import further_output
from emotion.inference.raw_predictions import RawPredictions
from emotion.inference.speech import onnx_runtime
from emotion.pcm import Samples

#: Values inside the graph. The file has one output, the answer, and these become outputs as it is loaded.
INNER_VALUES = ("logits", "familiar", "seconds", "summary", "scores")
#: The graph takes one piece at a time, so a batch is only a thread's share of the work.
BATCH_SECONDS = 15
NO_CUES = "An exported model cannot be explained. Use the model.safetensors that it was made from."


class OnnxBackend(Backend):
    def __init__(self, exported: Exported, name: object) -> None:
        info, self._name = exported.info, name
        self.labels, self.sample_rate, self.shortest = list(info.labels), info.sample_rate, info.shortest_samples
        self._threads, self._trimming_model = usable_threads(), bytes(exported.trimmer)
        with self._faults():
            self.ranges = None
            self.neutral_scores = {label: float(score) for label, score in info.neutral_scores.items()}
            if info.ranges is not None:
                ends = ((float(lowest), float(highest)) for lowest, highest in info.ranges)
                self.ranges = dict(zip(self.labels, ends, strict=True))
            self.session = _session(b"".join([exported.model, *map(further_output, INNER_VALUES)]), self._threads)

    @property
    def pipeline(self) -> NoReturn:
        raise AttributeError("An exported model has no pipeline. Load the model.safetensors that it was made from.")

    @property
    def device(self) -> str:
        return "cpu"

    @property
    def cue_names(self) -> NoReturn:
        raise InputError(NO_CUES)

    @property
    def batch_samples(self) -> int:
        return BATCH_SECONDS * self.sample_rate

    def inference_function(self, detail: Detail) -> Infer:
        require(detail != "cues", NO_CUES)
        return partial(self._infer, detail)

    def trim(self, samples: Samples, sample_rate: int) -> Samples:
        with self._faults():
            trimmed, length = self._trimmer.run(None, {"waveform": samples[None]})
            return trimmed[0, : length[0]]

    def parallel_map(self, work: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
        return read_ahead(work, batches, depth=self._threads) if self._threads > 1 else map(work, batches)

    def _infer(self, detail: Detail, pieces: Sequence[Samples]) -> tuple[RawPredictions, np.ndarray]:
        with self._faults():
            rows = [self.session.run(INNER_VALUES, {"waveform": piece[None]}) for piece in pieces]
            logits, familiar, seconds, embeddings, scores = (
                np.concatenate(each, dtype=float) for each in zip(*rows, strict=True)
            )
            count = len(pieces)
            raw = RawPredictions(
                logits.reshape(count, len(self.labels)), familiar.reshape(count), seconds.reshape(count)
            )
            return raw, (scores if detail == "scores" else embeddings).reshape(count, -1)[:, : None if detail else 0]

    @cached_property
    def _trimmer(self) -> Any:
        """The trimmer's session, built on first use, since clear speech never needs it."""
        return _session(self._trimming_model, threads=1)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no other class.
            raise InputError(f"{self._name} cannot be run ({' '.join(str(error).split())}).") from error


def _session(model: bytes, threads: int) -> Any:
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    # Errors are raised, and need no second copy in a log.
    options.log_severity_level = 4
    # It would keep a plan of its memory for every length that it meets.
    options.enable_mem_pattern = False
    # Idle threads would spin on the cores that decoding and other batches need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The bytes were checked as ONNX, and must not be read as the runtime's own format.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    session = runtime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=0, read_config_from_model=0
    )
    # It keeps this second copy of the weights only to fall back on other providers.
    session._model_bytes = None
    return session
