"""Changed copies of utterances, which only training sees."""

import math

from torch import Tensor
from torch.nn.functional import pad
from torchaudio.functional import resample

#: oneDNN keeps a kernel for each shape that it meets, and these pin the heap. So batches are padded to a few sizes.
SIZE_STEP = 8192


def change_speed(waveforms: Tensor, lengths: Tensor, speed: float, shortest: int) -> tuple[Tensor, Tensor]:
    """Play a zero-padded batch faster or slower, to the nearest per cent. Pitch and formants move with the tempo."""
    percent = round(100 * speed)
    size = waveforms.shape[1]
    changed = resample(pad(waveforms, (0, -size % SIZE_STEP)), percent, 100)[:, : math.ceil(size * 100 / percent)]
    return pad(changed, (0, max(0, shortest - changed.shape[1]))), (lengths * 100 // percent).clamp(min=shortest)
