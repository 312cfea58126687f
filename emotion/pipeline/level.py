"""Makes gain, offset, clicks, pauses and noisy ends irrelevant to everything that follows."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from emotion.pipeline.activity import BLOCK_SECONDS, Activity, click_gains, near_peak, smoothed, widened
from emotion.ragged import by_rows, silence_, valid

#: In blocks of 10 ms: what stays before the first sound and after the last, if it is audible.
END = 15
#: A longer gap is a pause.
LONGEST_GAP = 40
#: What stays of a pause on either side.
MARGIN = 2
SHORTEST_SECONDS = 0.1
#: Ends this far under the loudest 30 ms are cut off.
TRIM_DECIBELS = 35.0
#: The root mean square of the loudest 30 ms afterwards.
LEVEL = 0.1
#: An end that holds one value for this many samples is digital silence, whatever the value.
RESTING_SAMPLES = 16


class TrimAndLevel(nn.Module):
    """Mutes clicks, cuts off quiet or noisy ends, shortens pauses, and brings the loudest 30 ms to a fixed level.

    `forward(waveforms [batch, samples], lengths) -> (waveforms, lengths)`. The shape stays: what is kept moves to the
    start, less its mean, and zeros follow it. No item becomes shorter than 0.1 s unless it already was.
    """

    def __init__(self, sample_rate: int) -> None:
        super().__init__()
        self.block = round(BLOCK_SECONDS * sample_rate)
        self.shortest = round(SHORTEST_SECONDS * sample_rate)
        self.activity = Activity(sample_rate)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        first, last = _sounding_span(waveforms, lengths)
        sound = _centred(waveforms, first, last - first)

        # Blocks are laid out from the highest sample, so they fall on the same sound wherever the recording begins.
        lead = self.block - _first_highest(sound) % self.block
        count = sound.shape[1] // self.block + 2
        padded = pad(sound, (self.block, 3 * self.block))
        blocks = _advance(padded, self.block - lead, count * self.block).reshape(-1, count, self.block)
        position = torch.arange(count, device=lengths.device)
        starts = position * self.block - lead[:, None]
        filled = (torch.minimum(starts + self.block, (last - first)[:, None]) - starts.clamp(min=0)).clamp(min=0)
        inside = filled == self.block

        mean_square = torch.linalg.vector_norm(blocks, dim=2).square() / self.block
        variance = (mean_square - blocks.mean(2).square()).clamp(min=0)
        gains = click_gains(variance, inside)
        power = smoothed((variance * gains.square())[:, None])[:, 0]
        kept = _kept_blocks(self.activity(blocks, gains, inside), power)
        gains = gains * LEVEL * (power * kept).amax(1, keepdim=True).clamp(min=1e-30).rsqrt()

        order = torch.where(kept, position, position + count).argsort(1)
        rows = order + count * torch.arange(blocks.shape[0], device=order.device)[:, None]
        joined = blocks.flatten(0, 1).index_select(0, rows.flatten()).view_as(blocks)
        joined = joined.mul_(gains.gather(1, order)[..., None]).flatten(1)
        length = (filled * kept).sum(1)
        trimmed = _centred(joined, lead * kept[:, 0], length)[:, : waveforms.shape[1]]
        return trimmed, torch.maximum(length, lengths.clamp(max=self.shortest))


def trimmed_alone(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """One clip through `TrimAndLevel`."""
    trimmed, length = _trimmer(sample_rate)(torch.tensor(samples)[None], torch.tensor([len(samples)]))
    return trimmed[0, : length[0]].numpy()


_trimmer = cache(TrimAndLevel)


def _kept_blocks(active: Tensor, power: Tensor) -> Tensor:
    """The audible blocks from just before the first active one to just after the last, less the long pauses."""
    short_gaps = ~widened(~widened(active, LONGEST_GAP // 2), LONGEST_GAP // 2)
    pauses = _between(active) & ~(short_gaps | widened(active, MARGIN))
    return _between(widened(active, END) & near_peak(power, TRIM_DECIBELS)) & ~pauses


def _between(mask: Tensor) -> Tensor:
    """True from each row's first true position to its last."""
    counts = mask.cumsum(1)
    return mask | ((counts > 0) & (counts < counts[:, -1:]))


def _sounding_span(waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Where digital silence stops, and where it begins again."""
    offsets = torch.minimum(torch.arange(RESTING_SAMPLES, device=lengths.device), lengths[:, None] - 1)
    opening = _resting_value(waveforms.gather(1, offsets.clamp(min=0)))
    closing = _resting_value(waveforms.gather(1, lengths[:, None] - 1 - offsets))
    if by_rows(waveforms):
        rows, first, last = (tensor.detach().numpy() for tensor in (waveforms, opening, closing))
        return _span(silence_(torch.from_numpy((rows != first) & (rows != last)), lengths))
    return _span(valid(lengths, waveforms.shape[1]) & (waveforms != opening) & (waveforms != closing))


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


def _first_highest(rows: Tensor) -> Tensor:
    return torch.from_numpy(rows.detach().numpy().argmax(1)) if by_rows(rows) else rows.argmax(1)


def _advance(waveforms: Tensor, starts: Tensor, size: int) -> Tensor:
    """`size` samples of each row from its own start."""
    if by_rows(waveforms):
        return torch.stack([row[start : start + size] for row, start in zip(waveforms, starts.tolist(), strict=True)])
    return waveforms.gather(1, starts[:, None] + torch.arange(size, device=starts.device))


def _centred(waveforms: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """A piece of each row less its mean, moved to the row's beginning and followed by zeros."""
    size = waveforms.shape[1]
    if by_rows(waveforms):
        pieces = torch.zeros_like(waveforms)
        for row, (start, length) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True)):
            piece = waveforms[row, start : start + length]
            pieces[row, :length] = piece - piece.mean()
        return pieces
    inside = valid(lengths, size)
    pieces = torch.where(inside, _advance(pad(waveforms, (0, size)), starts, size), 0.0)
    return pieces - pieces.sum(1, keepdim=True) / lengths.clamp(min=1)[:, None] * inside
