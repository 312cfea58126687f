"""Makes gain, offset and surrounding silence irrelevant to everything that follows."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, pad

from emotion.ragged import valid

BLOCK_SECONDS = 0.01
SHORTEST_SECONDS = 0.1
#: Ends this far under the loudest 30 ms are cut off.
TRIM_DECIBELS = 35.0
#: The root mean square of the loudest 30 ms afterwards.
LEVEL = 0.1
#: An end that holds one value for this many samples is digital silence, whatever the value.
RESTING_SAMPLES = 16


class TrimAndLevel(nn.Module):
    """Cuts off quiet ends, removes the offset, and brings the loudest 30 ms to a fixed level.

    `forward(waveforms [batch, samples], lengths) -> (waveforms, lengths)`. The shape stays: what is kept moves to the
    start and zeros follow it. No item becomes shorter than 0.1 s unless it already was.
    """

    def __init__(self, sample_rate: int) -> None:
        super().__init__()
        self.block = round(BLOCK_SECONDS * sample_rate)
        self.shortest = round(SHORTEST_SECONDS * sample_rate)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        first, last = _sounding_span(waveforms, lengths)
        sound = _centred(waveforms, first, last - first)

        # Blocks are laid out from the highest sample, so they fall on the same sound wherever the recording begins.
        lead = self.block - _first_highest(sound) % self.block
        power = self._block_power(sound, lead)
        loudest = power.amax(1, keepdim=True)
        first_block, last_block = _span(power > loudest * 10 ** (-TRIM_DECIBELS / 10))
        start = (first_block * self.block - lead).clamp(min=0)
        kept = (torch.minimum(last_block * self.block - lead, last - first) - start).clamp(min=0)

        gain = LEVEL * loudest.clamp(min=1e-30).rsqrt()
        return _centred(sound, start, kept) * gain, torch.maximum(kept, lengths.clamp(max=self.shortest))

    def _block_power(self, sound: Tensor, lead: Tensor) -> Tensor:
        """The variance of each block, averaged with its two neighbours'. The first begins `lead` samples early."""
        count = sound.shape[1] // self.block + 2
        padded = pad(sound, (self.block, 3 * self.block))
        blocks = _advance(padded, self.block - lead, count * self.block).reshape(-1, count, self.block)
        variance = (blocks - blocks.mean(2, keepdim=True)).square_().mean(2)
        return avg_pool1d(variance[:, None], 3, stride=1, padding=1)[:, 0]


def _sounding_span(waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Where digital silence stops, and where it begins again."""
    inside = valid(lengths, waveforms.shape[1])
    offsets = torch.minimum(torch.arange(RESTING_SAMPLES, device=lengths.device), lengths[:, None] - 1)
    opening = _resting_value(waveforms.gather(1, offsets.clamp(min=0)))
    closing = _resting_value(waveforms.gather(1, lengths[:, None] - 1 - offsets))
    return _span(inside & (waveforms != opening) & (waveforms != closing))


def _resting_value(edge: Tensor) -> Tensor:
    """The value that all of these samples share, or else zero."""
    highest = edge.amax(1, keepdim=True)
    return torch.where(highest == edge.amin(1, keepdim=True), highest, 0.0)


def _span(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The first true position in each row and the one after the last. Both are 0 where there is none."""
    flags = mask.to(torch.int8)
    start = _first_highest(flags)
    found = flags.gather(1, start[:, None])[:, 0]
    return start, (flags.shape[1] - _first_highest(flags.flip(1))) * found


def _by_rows(tensor: Tensor) -> bool:
    """On a CPU, slices of rows are several times as fast as masks. They would stall a GPU, and cannot be exported."""
    return tensor.is_cpu and not torch.compiler.is_exporting()


def _first_highest(rows: Tensor) -> Tensor:
    return torch.from_numpy(rows.detach().numpy().argmax(1)) if _by_rows(rows) else rows.argmax(1)


def _advance(waveforms: Tensor, starts: Tensor, size: int) -> Tensor:
    """`size` samples of each row from its own start."""
    if _by_rows(waveforms):
        return torch.stack([row[start : start + size] for row, start in zip(waveforms, starts.tolist(), strict=True)])
    return waveforms.gather(1, starts[:, None] + torch.arange(size, device=starts.device))


def _centred(waveforms: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """A piece of each row less its mean, moved to the row's beginning and followed by zeros."""
    size = waveforms.shape[1]
    if _by_rows(waveforms):
        pieces = torch.zeros_like(waveforms)
        for row, (start, length) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True)):
            piece = waveforms[row, start : start + length]
            pieces[row, :length] = piece - piece.mean()
        return pieces
    inside = valid(lengths, size)
    pieces = torch.where(inside, _advance(pad(waveforms, (0, size)), starts, size), 0.0)
    return pieces - pieces.sum(1, keepdim=True) / lengths.clamp(min=1)[:, None] * inside
