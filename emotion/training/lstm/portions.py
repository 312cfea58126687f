"""Divides a batch of gradient training between the ranks, so that together they take the step that one would."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn

from emotion.training import ranks


class Portion(NamedTuple):
    """This rank's items of a batch. A rank left without any borrows one at no weight, since all must take each step."""

    whole: int
    first: int
    stride: int

    @classmethod
    def of(cls, whole: int) -> "Portion":
        return cls(whole, ranks.current().number, ranks.current().count)

    @property
    def borrowed(self) -> bool:
        return self.first >= self.whole

    @property
    def rows(self) -> slice:
        return slice(0, 1) if self.borrowed else slice(self.first, None, self.stride)

    @property
    def weight(self) -> int:
        """DDP averages the ranks' gradients, and their sum is wanted."""
        return 0 if self.borrowed else self.stride

    @contextmanager
    def normalised_as_whole(self, model: nn.Module) -> Iterator[None]:
        """Batch normalisation sees every rank's items. PyTorch's `SyncBatchNorm` does this on GPUs only."""
        with ExitStack() as hooks:
            for layer in model.modules():
                if self.stride > 1 and isinstance(layer, nn.BatchNorm1d):
                    hooks.enter_context(layer.register_forward_pre_hook(lambda _, inputs: self._gathered(*inputs)))
                    hooks.enter_context(layer.register_forward_hook(lambda _, inputs, output: output[self.rows]))
            yield

    def _gathered(self, own: Tensor) -> Tensor:
        placed = own.new_zeros(self.whole, own.shape[1])
        placed[self.rows] = 0 * own if self.borrowed else own
        return _SumOverRanks.apply(placed)


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        total = tensor.contiguous().clone()
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _SumOverRanks.forward(context, gradient)
