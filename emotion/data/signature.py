"""An audio fingerprint that survives a change of level, sample rate or codec: one 32-bit word every 16 ms.

A word compares two spectra X and Y, 64 ms apart, in narrow bands b. Its low half is that of Haitsma and Kalker (2002),
on each band's share S of the frame's energy:

    S_Y(b + 1) − S_Y(b) > S_X(b + 1) − S_X(b)

Two takes of a sentence can be alike in that. The high half tells them apart by the advance of the phase, which
follows each harmonic's frequency to a few hertz:

    Im Σ_{k in b} Y(k) X*(k) > 0
"""

from functools import cache

import numba
import numpy as np

from emotion.kernels.jit import compiled

#: The audio is decimated to about this rate, at which the lengths below are counted.
RATE = 4000
WINDOW, HOP = 512, 64
#: Frames between the two spectra of a word.
LAG = 4
#: The bins from 125 to 1,156 Hz, which codecs and telephones keep best.
FIRST_BIN, LAST_BIN = 16, 148
HALF = 16
#: Frames with less than this share of the loudest one's energy, 30 dB down, get the word 0 and are never compared.
QUIET = 1e-3

_HANN = np.hanning(WINDOW).astype(np.float32)
_ENERGY_EDGES, _PHASE_EDGES = (np.linspace(FIRST_BIN, LAST_BIN, n + 1).round().astype(int) for n in (HALF + 1, HALF))


def signature(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """The words, as uint32. Audio of less than 0.2 s has none."""
    factor = _decimation(sample_rate)
    frames = _frames(np.ascontiguousarray(samples, np.float32), _low_pass(factor), factor)
    if len(frames) <= LAG:
        return np.empty(0, np.uint32)
    # With the default norm, NumPy would compute in double precision.
    return _words(np.fft.rfft(frames, norm="ortho"))


def word_seconds(sample_rate: int) -> float:
    """The time from one word to the next."""
    return HOP * _decimation(sample_rate) / sample_rate


def _decimation(sample_rate: int) -> int:
    return max(1, round(sample_rate / RATE))


@cache
def _low_pass(factor: int) -> np.ndarray:
    """A windowed sinc. It can be short, since only what would fold into the bands must go."""
    taps = 8 * factor
    return (np.sinc((np.arange(taps) - (taps - 1) / 2) / factor) * np.hamming(taps) / factor).astype(np.float32)


@compiled(fastmath=True)
def _frames(samples: np.ndarray, taps: np.ndarray, factor: int) -> np.ndarray:
    """[frames, WINDOW] of the decimated audio."""
    decimated = np.empty(max(0, (len(samples) - len(taps)) // factor + 1), np.float32)
    for index in range(len(decimated)):
        first, total = numba.uintp(index * factor), np.float32(0)
        for tap in range(len(taps)):
            total += taps[tap] * samples[first + numba.uintp(tap)]
        decimated[index] = total
    frames = np.empty((max(0, (len(decimated) - WINDOW) // HOP + 1), WINDOW), np.float32)
    for frame in range(len(frames)):
        part = decimated[frame * HOP :]
        for index in range(WINDOW):
            frames[frame, index] = part[index] * _HANN[index]
    return frames


@compiled()
def _words(spectra: np.ndarray) -> np.ndarray:
    bands, energy, loudest = np.empty((len(spectra), HALF + 1)), np.empty(len(spectra)), 0.0
    for frame in range(len(spectra)):
        energy[frame] = 0
        for band in range(HALF + 1):
            total = 0.0
            for k in range(_ENERGY_EDGES[band], _ENERGY_EDGES[band + 1]):
                total += spectra[frame, k].real ** 2 + spectra[frame, k].imag ** 2
            bands[frame, band] = total
            energy[frame] += total
        loudest = max(loudest, energy[frame])
    words = np.empty(len(spectra) - LAG, np.uint32)
    for x in range(len(words)):
        y, word = x + LAG, 0
        if min(energy[x], energy[y]) > QUIET * loudest:
            for band in range(HALF):
                rise = (bands[y, band + 1] - bands[y, band]) * energy[x]
                word |= (rise > (bands[x, band + 1] - bands[x, band]) * energy[y]) << band
                advance = 0.0
                for k in range(_PHASE_EDGES[band], _PHASE_EDGES[band + 1]):
                    advance += spectra[y, k].imag * spectra[x, k].real - spectra[y, k].real * spectra[x, k].imag
                word |= (advance > 0) << (HALF + band)
        words[x] = word
    return words
