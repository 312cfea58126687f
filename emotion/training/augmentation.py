"""Changed copies of utterances, which only training sees."""

from torch import Tensor
from torch.nn.functional import pad
from torchaudio.functional import resample


def change_speed(waveforms: Tensor, lengths: Tensor, speed: float, shortest: int) -> tuple[Tensor, Tensor]:
    """Play a zero-padded batch faster or slower, to the nearest per cent. Pitch and formants move with the tempo."""
    percent = round(100 * speed)
    changed = resample(waveforms, percent, 100)
    return pad(changed, (0, max(0, shortest - changed.shape[1]))), (lengths * 100 // percent).clamp(min=shortest)
