"""Makes gain, offset and surrounding silence irrelevant to everything that follows."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, pad

from emotion.ragged import valid

BLOCK_SECONDS = 0.01
SHORTEST_SECONDS = 0.1
#: Ends that are 35 dB under the loudest 30 ms are cut off.
QUIET_SHARE = 10 ** (-35 / 10)
LEAST_POWER = 1e-30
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
        # Slices are several times as fast as masks on a CPU, but would stall a GPU and cannot be exported.
        by_slices = waveforms.is_cpu and not torch.compiler.is_exporting()
        speech, kept = self.by_slices(waveforms, lengths) if by_slices else self.by_masks(waveforms, lengths)
        return speech, torch.maximum(kept, lengths.clamp(max=self.shortest))

    def by_slices(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        recordings, kept = waveforms.numpy(force=True), []
        levelled = np.zeros_like(recordings)
        for row, recording, length in zip(levelled, recordings, lengths.tolist(), strict=True):
            speech = self._speech(_without_digital_silence(recording[:length]))
            row[: len(speech)] = speech
            kept.append(len(speech))
        return torch.from_numpy(levelled), lengths.new_tensor(kept)

    def _speech(self, sound: np.ndarray) -> np.ndarray:
        if not len(sound):
            return sound
        sound = sound - sound.mean()
        # Blocks are laid out from the highest sample, so they fall on the same sound wherever the recording begins.
        lead = self.block - sound.argmax() % self.block
        blocks = np.zeros((len(sound) // self.block + 3, self.block), sound.dtype)
        blocks.ravel()[lead : lead + len(sound)] = sound
        power = np.convolve(blocks.var(1), np.full(3, 1 / 3, sound.dtype), "same")
        if not len(loud := np.flatnonzero(power > power.max() * QUIET_SHARE)):
            return sound[:0]
        speech = sound[max(loud[0] * self.block - lead, 0) : (loud[-1] + 1) * self.block - lead]
        return (speech - speech.mean()) * (LEVEL / max(power.max(), LEAST_POWER) ** 0.5)

    def by_masks(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The same steps on the whole batch at once."""
        size = waveforms.shape[1]
        first, last = _sounding_span(waveforms, lengths)
        sound = _centre(_advance(waveforms, first, size), last - first)

        lead = self.block - sound.argmax(1) % self.block
        power = self._block_power(sound, lead)
        loudest = power.amax(1, keepdim=True)
        first_block, last_block = _span(power > loudest * QUIET_SHARE)
        start = (first_block * self.block - lead).clamp(min=0)
        kept = (torch.minimum(last_block * self.block - lead, last - first) - start).clamp(min=0)

        gain = LEVEL * loudest.clamp(min=LEAST_POWER).rsqrt()
        return _centre(_advance(sound, start, size), kept) * gain, kept

    def _block_power(self, sound: Tensor, lead: Tensor) -> Tensor:
        """The variance of each block, averaged with its two neighbours'. The first begins `lead` samples early."""
        count = sound.shape[1] // self.block + 2
        padded = pad(sound, (self.block, 2 * self.block))
        blocks = _advance(padded, self.block - lead, count * self.block).reshape(-1, count, self.block)
        variance = (blocks - blocks.mean(2, keepdim=True)).square().mean(2)
        return avg_pool1d(variance[:, None], 3, stride=1, padding=1)[:, 0]


def _without_digital_silence(samples: np.ndarray) -> np.ndarray:
    edges = samples[:RESTING_SAMPLES], samples[-RESTING_SAMPLES:]
    opening, closing = (edge[0] if (edge == edge[0]).all() else 0 for edge in edges)
    sounding = (samples != opening) & (samples != closing)
    return samples[sounding.argmax() : len(samples) - sounding[::-1].argmax()] if sounding.any() else samples[:0]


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
    size = mask.shape[1]
    flags = mask.int()
    positions = torch.arange(size, dtype=torch.int32, device=mask.device)
    end = (flags * (positions + 1)).amax(1)
    start = size - (flags * (size - positions)).amax(1)
    return torch.minimum(start, end).long(), end.long()


def _advance(waveforms: Tensor, start: Tensor, size: int) -> Tensor:
    """`size` samples of each row from its own start. The row's last sample stands in for those beyond it."""
    positions = start[:, None] + torch.arange(size, device=start.device)
    return waveforms.gather(1, positions.clamp_(max=waveforms.shape[1] - 1))


def _centre(waveforms: Tensor, lengths: Tensor) -> Tensor:
    """Each item less its mean, with zeros after its end."""
    inside = valid(lengths, waveforms.shape[1])
    kept = torch.where(inside, waveforms, 0.0)
    mean = kept.sum(1, keepdim=True) / lengths.clamp(min=1)[:, None]
    return kept - mean * inside
