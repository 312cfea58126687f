"""Voice activity detection by Silero VAD, made independent of the recording's gain."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emotion.data.usable import SILENCE, holds_sound
from emotion.pcm import Samples, at_rate

#: A clip and its sample rate -> the clip as `TrimAndLevel` leaves it.
Trim = Callable[[Samples, int], Samples]

#: Silero's network reads frames of 32 ms at 16 kHz, each with the end of the frame before.
RATE, FRAME, CONTEXT, STATE = 16000, 512, 64, 128
FRAME_SECONDS = FRAME / RATE
#: The gain brings the loudest speech of the last 20 s to this root mean square.
LEVEL, PEAK_FRAMES = 0.1, 625
#: It keeps the quietest moment of the last 2 s at a tenth of that, or less. Loud noise would mask what follows.
BACKGROUND_SHARE, BACKGROUND_FRAMES = 0.1, 63
#: Any sound counts down to this share of the peak's amplitude, which is 35 dB.
AUDIBLE_SHARE = 0.018

#: A clip's score is the mean probability of its likeliest frames.
SCORED_FRAMES = 12
#: The scores from which a clip is possibly speech, likely speech, and speech with no need of a second pass.
POSSIBLE, LIKELY, SURE = 0.3, 0.6, 0.85
#: A recording that is shorter than this is too short to tell, and is taken for speech.
SHORTEST_SECONDS = 0.4
#: A stream is telephone audio while less than this share of its power has been above this frequency.
TELEPHONE_SHARE, TELEPHONE_HERTZ = 1e-5, 4500
#: The network for 8 kHz takes some tunes for speech, so alone it makes a sound no more than possibly speech.
HIGHEST_NARROWBAND = 0.55


def trim_by_torch(samples: Samples, sample_rate: int) -> Samples:
    from emotion.pipeline.level import trimmed_alone  # An exported model has its own form of it.

    return trimmed_alone(samples, sample_rate)


def speech_score(samples: Samples, sample_rate: int, trim: Trim = trim_by_torch, telephone: bool = False) -> float:
    """How surely some part of a clip is speech, from 0 to 1."""
    if len(samples) < SHORTEST_SECONDS * sample_rate or not holds_sound(samples):
        return float(holds_sound(samples))
    return score_of(samples, sample_rate, speech_probabilities([samples], sample_rate, telephone), trim, telephone)


def score_of(samples: Samples, sample_rate: int, probabilities: Iterable[float], trim: Trim, telephone: bool) -> float:
    """A clip's speech score from its frames' probabilities, which are read only until the score is `SURE`.

    The network misses fewer whispers, shouts and distant voices once they are trimmed and set in silence.
    """
    if (score := _likeliest(probabilities)) >= SURE:
        return score
    alone = np.pad(trim(samples, sample_rate), sample_rate // 4)
    return _likeliest(speech_probabilities([alone], sample_rate, telephone))


def deserves_label(score: float, familiar: bool | None) -> bool:
    """Whether audio counts as speech. A lower score is enough where the model finds the audio familiar.

    The detector scores some shouts and distant voices as low as barks, but only the voices are familiar to a model.
    """
    return score >= (POSSIBLE if familiar else LIKELY)


def speech_probabilities(chunks: Iterable[Samples], sample_rate: int, telephone: bool = False) -> Iterator[float]:
    """The probability of speech in each 32 ms of a stream, the same however the stream is divided.

    With `telephone`, telephone audio also goes through the network for 8 kHz, and the higher probability counts.
    """
    hidden = cell = np.zeros((1, 1, STATE), np.float32)
    context, meter, narrowband = np.zeros((1, CONTEXT), np.float32), _Meter(), _Narrowband()
    for frames in framed(at_rate(((sample_rate, chunk) for chunk in chunks), RATE), FRAME):
        contexts = np.concatenate([context, frames[:, -CONTEXT:]])
        inputs, context = np.concatenate([contexts[:-1], frames], axis=1), contexts[-1:]
        levels, peaks, backgrounds = meter.measure(frames)
        loudness = np.max([peaks, backgrounds / BACKGROUND_SHARE, levels / 2], axis=0)
        inputs -= frames.mean(1, keepdims=True)
        inputs *= np.where(levels > SILENCE / 10, LEVEL / loudness.clip(min=SILENCE / 10), 0)[:, None]
        given = {"input": inputs, "h": hidden, "c": cell}
        probabilities, hidden, cell = _network("silero_vad_16k_sequence").run(["speech_probs", "hn", "cn"], given)
        if telephone:
            probabilities = np.maximum(probabilities.ravel(), narrowband.probabilities(frames, inputs))
        yield from probabilities.ravel().tolist()


def sound_probabilities(chunks: Iterable[Samples], sample_rate: int) -> Iterator[float]:
    """`speech_probabilities` for sounds of any kind: 1 where a frame is audible beside the recent ones, or else 0."""
    meter = _Meter()
    for frames in framed(chunks, round(FRAME_SECONDS * sample_rate)):
        levels, peaks, _ = meter.measure(frames)
        yield from map(float, levels > np.maximum(AUDIBLE_SHARE * peaks, SILENCE / 10))


def framed(chunks: Iterable[Samples], size: int) -> Iterator[np.ndarray]:
    """A stream as arrays [frames, size], of a second at most. The last frame is filled up with its last sample."""
    rest = np.empty(0, np.float32)
    for chunk in chunks:
        for start in range(0, len(chunk), 32 * size):
            samples = np.concatenate([rest, chunk[start : start + 32 * size]])
            whole, rest = np.split(samples, [len(samples) // size * size])
            if len(whole):
                yield whole.reshape(-1, size)
    if len(rest):
        yield np.pad(rest, (0, size - len(rest)), "edge")[None]


def onnx_runtime() -> ModuleType:
    """ONNX Runtime, without the telemetry that it would otherwise send to its makers."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


class _Meter:
    """Follows the level of a stream's frames."""

    def __init__(self) -> None:
        self._past = np.full(PEAK_FRAMES + 1, np.nan, np.float32)

    def measure(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each frame's level, the highest recent level that lasted three frames as no click does, and the lowest."""
        levels = frames.std(1)
        recent = np.concatenate([self._past, levels])
        self._past = recent[len(levels) :]
        lasting = np.nan_to_num(sliding_window_view(recent, 3).min(1))
        backgrounds = np.fmin.reduce(sliding_window_view(recent, BACKGROUND_FRAMES)[-len(levels) :], axis=1)
        return levels, sliding_window_view(lasting, PEAK_FRAMES).max(1), backgrounds


class _Narrowband:
    """Silero's network for 8 kHz. The one for 16 kHz misses many raised voices once their high band is gone."""

    def __init__(self) -> None:
        self._state = np.zeros((2, 1, STATE), np.float32)
        self._powers = np.zeros(2)

    def probabilities(self, frames: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """For a stream's next frames, and the other network's inputs for them. 0 where it is not telephone audio."""
        spectra = np.abs(np.fft.rfft((frames - frames.mean(1, keepdims=True)) * np.hanning(FRAME))) ** 2
        bands = np.stack([spectra[:, TELEPHONE_HERTZ * FRAME // RATE :].sum(1), spectra.sum(1)], axis=1)
        powers = np.cumsum([self._powers, *bands], axis=0)[1:]
        self._powers, found = powers[-1], np.zeros(len(frames), np.float32)
        for at in np.flatnonzero(powers[:, 0] < TELEPHONE_SHARE * powers[:, 1]):
            # With no high band, every second sample is the frame at 8 kHz.
            given = {"input": inputs[at, None, ::2], "state": self._state, "sr": np.array(RATE // 2)}
            probability, self._state = _network("silero_vad").run(["output", "stateN"], given)
            found[at] = probability.item()
        return found.clip(max=HIGHEST_NARROWBAND)


def _likeliest(probabilities: Iterable[float]) -> float:
    best = [0.0] * SCORED_FRAMES
    for probability in probabilities:
        heapq.heappushpop(best, probability)
        if best[0] >= SURE:
            break
    return sum(best) / SCORED_FRAMES


@cache
def _network(name: str) -> Any:
    # Importing silero_vad would limit PyTorch to one thread, and its wrapper cannot carry a stream's state.
    package = find_spec("silero_vad")
    assert package and package.origin  # noqa: PT018
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    path = Path(package.origin).parent / "data" / f"{name}.onnx"
    return runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
