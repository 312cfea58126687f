"""Reservoirs for use outside a model, with MESLiN's defaults."""

import inspect
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from emotion.errors import require, require_range
from emotion.models.meslin.model import MESLiN
from emotion.models.meslin.reservoir import ReservoirBank


def default_bank(streams: Sequence[Sequence[int]], **settings: Any) -> ReservoirBank:
    """MESLiN's bank, but for these settings."""
    of_meslin = inspect.signature(MESLiN).parameters
    shared = of_meslin.keys() & inspect.signature(ReservoirBank).parameters.keys()
    return ReservoirBank(streams, **{name: of_meslin[name].default for name in shared} | settings)


class Reservoir(nn.Module):
    """One reservoir that reads all the columns forwards. It also takes the other settings of `ReservoirBank`."""

    def __init__(
        self, inputs: int = 21, units: int = 100, connectivity: float = 0.1, *, leak_rate: float = 0.3, **settings: Any
    ) -> None:
        super().__init__()
        require_range("inputs", inputs, 1, whole=True)
        self.inputs = inputs
        self.bank = default_bank(
            [range(inputs)],
            units=units,
            connectivity=connectivity,
            leak_rates=[leak_rate],
            bidirectional=False,
            **{"pooling": "mean_deviation", **settings},
        )
        self.size = self.bank.size

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        """[batch, time, inputs] -> [batch, size]"""
        width = features.shape[-1]
        require(width == self.inputs, f"The reservoir has {self.inputs} inputs, but the frames have {width} columns.")
        return self.bank(features, frames)[0][:, 0]
