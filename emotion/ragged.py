"""Padded batches whose items differ in length."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


def pad(items: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Stack items of shape [time, ...] with zeros after their ends, and return their lengths too."""
    lengths = torch.tensor([len(item) for item in items], device=items[0].device)
    return pad_sequence(list(items), batch_first=True), lengths


def valid(lengths: Tensor, size: int) -> Tensor:
    """A [batch, size] mask, true inside each item."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def by_rows(tensor: Tensor) -> bool:
    """Whether to slice rows rather than mask. That is faster on a CPU, but stalls a GPU and cannot be exported."""
    return tensor.is_cpu and not torch.compiler.is_exporting()


def silence_(waveforms: Tensor, lengths: Tensor) -> Tensor:
    """[batch, samples] with zeros after each item's end, in place."""
    if not by_rows(waveforms):
        return waveforms.masked_fill_(~valid(lengths, waveforms.shape[1]), 0)
    for row, length in enumerate(lengths.tolist()):
        waveforms[row, length:] = 0
    return waveforms


def zero_padding(sequences: Tensor, lengths: Tensor) -> Tensor:
    """[batch, time, width] with zeros after each item's end."""
    return torch.where(valid(lengths, sequences.shape[1])[..., None], sequences, 0.0)


def mean_over_time(sequences: Tensor, lengths: Tensor) -> Tensor:
    """[batch, time, width] -> [batch, width], each item over its own length."""
    return zero_padding(sequences, lengths).sum(1) / lengths[:, None]


def mean_and_deviation(sequences: Tensor, lengths: Tensor) -> Tensor:
    """[batch, time, width] -> [batch, 2·width]: the means, then the standard deviations."""
    mean = mean_over_time(sequences, lengths)
    variance = mean_over_time((sequences - mean[:, None]).square(), lengths)
    # The root of 0 has no gradient.
    return torch.cat([mean, variance.clamp(min=1e-30).sqrt()], dim=1)


def reverse(sequences: Tensor, lengths: Tensor) -> Tensor:
    """[batch, time, width] with each item read backwards from its own end. What follows the end is arbitrary."""
    source = (lengths[:, None] - 1 - torch.arange(sequences.shape[1], device=lengths.device)).clamp(min=0)
    return sequences.gather(1, source[..., None].expand_as(sequences))
