"""Short-time spectra, and the arithmetic that front ends share."""

import math

import numpy as np
import torch
from torch import Tensor

#: Frames in one transform on the CPU: few enough for their spectra to stay in the cache.
FRAMES_AT_ONCE = 512


def round_half_up(value: float) -> int:
    """⌊value + ½⌋. Python's own `round` sends halves to the even neighbour."""
    return math.floor(value + 0.5)


def fft_size(window: int) -> int:
    """The smallest power of two that holds the window."""
    return 1 << (window - 1).bit_length()


def hann(size: int) -> Tensor:
    """A Hann window without its zero end points, in float64."""
    return torch.hann_window(size + 2, periodic=False, dtype=torch.float64)[1:-1]


def count_frames(lengths: Tensor, window: int, step: int) -> Tensor:
    """How many whole windows fit into each length."""
    return (lengths + (step - window)).clamp(min=0) // step


def power_spectrum(frames: Tensor, size: int) -> Tensor:
    """|DFT|² of frames zero-padded to `size`, unnormalised: size/2 + 1 bins."""
    if torch.compiler.is_exporting() and size != fft_size(size):
        # ONNX Runtime's transform is slow and inexact unless its size is a power of two. A matrix product is neither.
        basis = np.fft.rfft(np.eye(frames.shape[-1], size)).astype(np.complex64).view(np.float32)
        squares = (frames @ torch.from_numpy(basis)).unflatten(-1, (-1, 2)).square()
    else:
        squares = torch.view_as_real(torch.fft.rfft(frames, size)).square()
    return squares[..., 0] + squares[..., 1]


def band_powers(waveforms: Tensor, window: Tensor, step: int, weights: Tensor) -> Tensor:
    """[batch, samples] -> [batch, time, bands]: each windowed frame's power spectrum times `weights` [bins, bands]."""
    frames = waveforms.unfold(1, len(window), step)
    # One row for the real part and one for the imaginary part, so that the product also adds the two.
    weights = weights.repeat_interleave(2, dim=0)

    def transform(frames: Tensor) -> Tensor:
        spectra = torch.fft.rfft(frames * window, fft_size(len(window)))
        return torch.view_as_real(spectra).flatten(2).square_() @ weights

    if not waveforms.is_cpu or torch.compiler.is_exporting():
        return transform(frames)
    return torch.cat([transform(piece) for piece in frames.split(1 + FRAMES_AT_ONCE // len(frames), dim=1)], dim=1)


def cosine_basis(bands: int, coefficients: int) -> Tensor:
    """The unnormalised DCT-II as a float64 matrix: [j, l] = cos(π·l·(j + ½)/bands)."""
    centres = torch.arange(bands, dtype=torch.float64) + 0.5
    return torch.cos(math.pi / bands * centres[:, None] * torch.arange(coefficients))
