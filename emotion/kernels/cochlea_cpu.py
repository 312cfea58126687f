"""The cochlea on the CPU: a clip to a thread, and its channels in the SIMD lanes."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from emotion.kernels.cochlea_constants import FRONT_TAPS, MOST_DAMPING
from emotion.kernels.jit import compiled
from emotion.kernels.simd import affine_scan, at_least, at_most, load, neighbour, replace, store
from emotion.kernels.threads import run_in_threads


@numba.njit(inline="always")
def _control_gain(signal: Any, damping: Any, stage: Any) -> tuple[Any, Any]:
    drive, retention = stage
    signal = signal - signal * damping
    around = neighbour(damping, -1) + damping + neighbour(damping, 1)
    return signal, at_most(signal * drive + around * retention, MOST_DAMPING)


@compiled()
def _filter_clip(
    waveform: np.ndarray,
    sections: np.ndarray,
    channels: tuple[int, ...],
    stages: tuple[tuple[float, float], ...],
    smoothing: float,
    decimation: int,
    delay: int,
    differ: bool,
    cochleagram: np.ndarray,
) -> None:
    b0, b1, b2 = load(sections[0], channels), load(sections[1], channels), load(sections[2], channels)
    a1, a2 = load(sections[3], channels), load(sections[4], channels)
    memory1 = memory2 = damping0 = damping1 = damping2 = damping3 = once = twice = b0 - b0
    start = block = 0
    for frame in range(len(cochleagram)):
        end = (frame + 1) * decimation - delay
        for sample in range(start, end):
            outputs = affine_scan(b0, memory1)
            inputs = replace(neighbour(outputs, -1), 0, waveform[sample])
            memory1 = memory2 + b1 * inputs - a1 * outputs
            memory2 = b2 * inputs - a2 * outputs

            signal = at_least(outputs, 0)
            if sample == block:
                block += decimation
                signal = replace(replace(signal, 0, 0), 1, 0)
            signal, damping0 = _control_gain(signal, damping0, stages[0])
            signal, damping1 = _control_gain(signal, damping1, stages[1])
            signal, damping2 = _control_gain(signal, damping2, stages[2])
            signal, damping3 = _control_gain(signal, damping3, stages[3])
            if differ:
                signal = at_least(neighbour(signal, -1) - signal, 0)
            once = once + (signal - once) * smoothing
            twice = twice + (once - twice) * smoothing
        store(cochleagram[frame], twice, FRONT_TAPS)
        start = end


def cochleagram(
    waveforms: Tensor,
    frames: Tensor,
    sections: Tensor,
    stages: Tensor,
    smoothing: Tensor,
    decimation: int,
    delay: int,
    differ: bool,
) -> Tensor:
    samples, coefficients, counts = waveforms.contiguous().numpy(), sections.contiguous().numpy(), frames.tolist()
    channels = tuple(range(sections.shape[1]))
    settings = tuple(map(tuple, stages.tolist())), smoothing.item(), decimation, delay, differ
    # NumPy's zeros are untouched pages, so the threads share the cost of first touching them.
    result = np.zeros((len(samples), samples.shape[1] // decimation, len(channels) - FRONT_TAPS), samples.dtype)

    def filter_clip(clip: int) -> None:
        _filter_clip(samples[clip], coefficients, channels, *settings, result[clip, : counts[clip]])

    run_in_threads(filter_clip, sorted(range(len(samples)), key=counts.__getitem__, reverse=True))
    return torch.from_numpy(result)
