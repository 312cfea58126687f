"""Each unit's mean and deviation over time, with the gradient written out.

Through `ragged.mean_and_deviation`, autograd passes over a batch so often that pooling rivals the recurrence in cost.
"""

from typing import Any

import torch
from torch import Tensor

from emotion.ragged import valid

#: Keeps the deviation of a constant sequence, or of a single step, differentiable.
VARIANCE_FLOOR = 1e-4


def moments(sequences: Tensor, lengths: Tensor) -> Tensor:
    """[batch, time, width] -> [batch, 2·width]: the means, then the deviations. The padding must be finite."""
    return _Moments.apply(sequences, lengths)


class _Moments(torch.autograd.Function):
    """Over n steps, ∂mean/∂x = 1/n and ∂deviation/∂x = (x − mean) / (n·deviation)."""

    @staticmethod
    def forward(context: Any, sequences: Tensor, lengths: Tensor) -> Tensor:
        inside = valid(lengths, sequences.shape[1])[..., None].to(sequences.dtype)
        counts = lengths[:, None, None]
        centred = sequences * inside
        mean = centred.sum(1, keepdim=True) / counts
        centred.addcmul_(inside, -mean)
        deviation = (centred.square().sum(1, keepdim=True) / counts + VARIANCE_FLOOR).sqrt()
        context.save_for_backward(centred, inside, counts, deviation)
        return torch.cat([mean, deviation], dim=2)[:, 0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        centred, inside, counts, deviation = context.saved_tensors
        of_mean, of_deviation = (gradient[:, None] / counts).chunk(2, dim=2)
        return (centred * (of_deviation / deviation)).addcmul_(inside, of_mean), None
