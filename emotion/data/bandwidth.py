"""The frequency at which a lower sample rate or a codec has cut off a recording's spectrum."""

import numpy as np

WINDOW, FRAMES = 128, 24
#: A cut-off is a fall of so many decibels within so many bins, above which the spectrum never recovers.
FALL_DECIBELS, FALL_BINS = 20, 10
#: These are left out, since every resampler cuts them off.
TOP_BINS = 4
#: Below this, in hertz, a voice's own spectrum can fall as steeply.
LOWEST = 3000

_WINDOW = np.blackman(WINDOW).astype(np.float32)


def bandwidth(samples: np.ndarray, sample_rate: int) -> float | None:
    """The cut-off frequency in hertz, at the middle of the steepest fall. None where the spectrum has no cut-off."""
    blocks = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW)
    spectra = np.fft.rfft(blocks[:: max(1, len(blocks) // FRAMES)] * _WINDOW, norm="ortho")
    power = (spectra.real**2 + spectra.imag**2).sum(axis=0)
    above = np.maximum.accumulate(power[::-1])[::-1][:-TOP_BINS] + np.finfo(np.float32).tiny
    lowest = LOWEST * WINDOW // sample_rate
    falls = np.log10(above[lowest:-FALL_BINS]) - np.log10(above[lowest + FALL_BINS :])
    if not len(falls) or falls.max() < FALL_DECIBELS / 10:
        return None
    return float((lowest + falls.argmax() + FALL_BINS / 2) * sample_rate / WINDOW)
