"""Sequences that are features already."""

from collections.abc import Iterable

import torch
from torch import Tensor

from emotion.errors import require
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.ragged import zero_padding

WIDEST = 16_384


@FRONT_ENDS.register("precomputed")
class Precomputed(FrontEnd):
    """Passes [batch, time, columns] through. Its units are unknown, so its scaling is fitted on each training fold."""

    takes_audio = False
    fits_scaling = True

    def __init__(self, columns: int, hop: float = 0.01) -> None:
        super().__init__()
        require(1 <= columns <= WIDEST, f"Sequences must have from 1 to {WIDEST:,} columns, not {columns:,}.")
        require(0 < hop <= 1, "frontend.hop must be above 0 and at most 1 second.")
        # A row stands where audio has a sample, so lengths count rows.
        self.sample_rate = round(1 / hop)
        self.hop = hop
        self.shortest = 1
        self.streams = (tuple(range(columns)),)
        self.declare_scaling(torch.zeros(columns), torch.ones(columns))

    def forward(self, sequences: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return zero_padding(sequences, lengths), lengths

    def fit_scaling(self, sequences: Iterable[Tensor]) -> None:
        """Take each column's mean and deviation over all frames, holding one sequence at a time."""
        count, total, squares = 0, torch.zeros(self.width).double(), torch.zeros(self.width).double()
        origin = torch.zeros(self.width)
        for sequence in sequences:
            # Sums about a point within the data keep a small variance beside a large mean.
            origin = origin if count else sequence[0]
            offsets = sequence.double() - origin
            count, total, squares = count + len(offsets), total + offsets.sum(0), squares + offsets.square().sum(0)
        deviation = (squares / count - (total / count).square()).clamp(min=0).sqrt()
        self.centre.copy_(total / count + origin)
        self.spread.copy_(torch.where(deviation > 0, deviation, 1.0))
