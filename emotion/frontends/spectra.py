"""Short-time spectra, and the arithmetic that front ends share."""

import math

import torch
from torch import Tensor


def round_half_up(value: float) -> int:
    """⌊value + ½⌋. Python's own `round` sends halves to the even neighbour."""
    return math.floor(value + 0.5)


def without_autocast(device: torch.device) -> torch.autocast:
    """A context in which matrix products keep their precision. Half precision would flush quiet bands to zero."""
    return torch.autocast(device.type if torch.amp.is_autocast_available(device.type) else "cpu", enabled=False)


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
    squares = torch.view_as_real(torch.fft.rfft(frames, size)).square()
    return squares[..., 0] + squares[..., 1]


def cosine_basis(bands: int, coefficients: int) -> Tensor:
    """The unnormalised DCT-II as a float64 matrix: [j, l] = cos(π·l·(j + ½)/bands)."""
    centres = torch.arange(bands, dtype=torch.float64) + 0.5
    return torch.cos(math.pi / bands * centres[:, None] * torch.arange(coefficients))
