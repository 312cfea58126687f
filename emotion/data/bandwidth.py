"""The frequency at which a lower sample rate or a codec has cut off a recording's spectrum."""

import numpy as np

WINDOW, FRAMES = 128, 24
#: A cut-off is a fall of 20 dB within this many bins, above which the spectrum never recovers.
FALL, FALL_BINS = 100.0, 10
#: Below this, in hertz, a voice's own spectrum can fall as steeply.
LOWEST = 3000

_WINDOW = np.blackman(WINDOW).astype(np.float32)


def bandwidth(samples: np.ndarray, sample_rate: int) -> float | None:
    """In hertz, to about a sixteenth of the band. None where the spectrum has no cut-off."""
    blocks = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW)
    spectra = np.fft.rfft(blocks[:: max(1, len(blocks) // FRAMES)] * _WINDOW, norm="ortho")
    power = (spectra.real**2 + spectra.imag**2).sum(axis=0)
    above = np.maximum.accumulate(power[::-1])[::-1]
    lowest = LOWEST * WINDOW // sample_rate
    (falls,) = (above[lowest:-FALL_BINS] > FALL * above[lowest + FALL_BINS :]).nonzero()
    return float((lowest + falls[-1]) * sample_rate / WINDOW) if len(falls) else None
