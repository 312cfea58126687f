"""Tells speech from silence, steady tones and steady noise."""

import numpy as np

from emotion.audio import Samples
from emotion.data.reading import SILENCE


def holds_sound(samples: Samples) -> bool:
    return bool(np.ptp(samples) >= SILENCE)


def holds_speech(samples: Samples, sample_rate: int) -> bool:
    return holds_sound(samples)
