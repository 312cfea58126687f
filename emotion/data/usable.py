"""Whether samples or a sequence are fit for a front end. Training and prediction refuse the same ones."""

from pathlib import Path
from typing import Protocol

import numpy as np

from emotion.audio import AudioError

LARGEST_SEQUENCE = 100_000_000
#: Audio that spans less than this share of full scale, 120 dB down, is silence.
SILENCE = 1e-6


class AudioRequirements(Protocol):
    """The audio that a front end takes, or a model that holds one."""

    sample_rate: int
    #: The fewest samples.
    shortest: int


def holds_sound(samples: np.ndarray) -> bool:
    return bool(np.ptp(samples) >= SILENCE)


def require_usable_length(path: object, samples: int, frontend: AudioRequirements) -> None:
    if samples < frontend.shortest:
        rate = frontend.sample_rate
        raise AudioError(
            path,
            f"too short: it has {samples} samples at {rate} Hz, and the shortest usable length is "
            f"{frontend.shortest} ({1000 * frontend.shortest / rate:.3g} ms)",
        )


def read_sequence(path: Path, columns: int | None = None) -> np.ndarray:
    """A `.npy` array of [time, columns], or of [time] for one column, as float32."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except FileNotFoundError:
        raise AudioError(path, "missing") from None
    except (OSError, ValueError, EOFError) as error:
        raise AudioError(path, f"not a .npy array of numbers ({error})") from None
    return as_sequence(path, array, columns)


def as_sequence(path: object, array: np.ndarray, columns: int | None) -> np.ndarray:
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or array.size == 0:
        raise AudioError(path, f"holds {array.dtype} of shape {array.shape}, not numbers of shape [time, columns]")
    if array.size > LARGEST_SEQUENCE:
        raise AudioError(path, f"too long: the limit is {LARGEST_SEQUENCE:,} numbers")
    with np.errstate(over="ignore"):
        sequence = np.array(array.reshape(len(array), -1), dtype=np.float32, order="C")
    if columns not in (None, sequence.shape[1]):
        raise AudioError(path, f"has {sequence.shape[1]} columns, not {columns}: the shape must be [time, columns]")
    if not np.isfinite(sequence).all():
        raise AudioError(path, "holds NaN or infinite values")
    return sequence
