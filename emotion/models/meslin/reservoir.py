"""Echo state networks: fixed random recurrences that turn a sequence of any length into one embedding."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor

from emotion.errors import InputError, require, require_range, require_switches
from emotion.frontends.base import Streams
from emotion.kernels.reservoir import encode, working_width
from emotion.kernels.reservoir_weights import Weights, spectral_radius_of
from emotion.models.base import Encoder
from emotion.models.size import require_weights

Pooling = Literal["views", "mean_deviation", "mean", "last"]
#: Added to a deviation before its logarithm, so that a unit that hardly moves does not magnify noise.
LEAST_DEVIATION = 0.01


class ReservoirBank(Encoder):
    """One reservoir for each copy, stream, leak rate a and direction, in that order of nesting:

        h ← (1 − a)·h + a·tanh(W_in·x + W·h + b)

    A stream is the columns that make up x. W_in is uniform in ±input_scale/√inputs and b in ±bias_scale. W has the
    given spectral radius, and `connectivity` is the share of its wrapped diagonals, drawn at random, that are filled.

    h starts at zero or, with `random_start`, at a stored random state. It reads the first `washout` frames, and then
    the whole sequence. A reservoir's embedding is its units' means and then their deviations over time, its means
    alone, or its last state. With `pooling="views"` each unit weights the frames by one of the `views`, and the
    deviations are logarithmic.
    """

    def __init__(
        self,
        streams: Sequence[Sequence[int]],
        *,
        units: int,
        connectivity: float,
        spectral_radius: float,
        leak_rates: Sequence[float],
        bidirectional: bool,
        input_scale: float,
        bias_scale: float,
        pooling: Pooling,
        washout: int,
        random_start: bool,
        voicing: int | None = None,
        copies: int = 1,
        seed: int = 0,
    ) -> None:
        super().__init__()
        require_range("units", units, 1, whole=True)
        require_range("copies", copies, 1, whole=True)
        require_range("washout", washout, 0, whole=True)
        require_range("seed", seed, 0, whole=True)
        require_range("connectivity", connectivity, 1e-6, 1)
        require_range("spectral_radius", spectral_radius, 0)
        require_range("input_scale", input_scale, 0)
        require_range("bias_scale", bias_scale, 0)
        require_switches(bidirectional=bidirectional, random_start=random_start)
        require(pooling in get_args(Pooling), f"pooling must be {' or '.join(get_args(Pooling))}, not {pooling!r}.")
        require(isinstance(leak_rates, Sequence) and leak_rates, "leak_rates must be a list of one or more numbers.")
        for leak_rate in leak_rates:
            require_range("Each of leak_rates", leak_rate, 1e-6, 1)
        require(streams and all(streams), "streams must be one or more groups of column numbers.")
        columns_read = [*itertools.chain(*streams), voicing or 0]
        for column in columns_read:
            require_range("Each column in streams and voicing", column, 0, whole=True)

        self.streams = tuple(tuple(stream) for stream in streams)
        self.pooling, self.voicing, self.washout, self.copies = pooling, voicing, washout, copies
        self.columns_read = 1 + max(columns_read)
        directions = (False, True) if bidirectional else (False,)
        count = copies * len(streams) * len(leak_rates) * len(directions)
        width, links = max(map(len, streams)), max(1, round(connectivity * units))
        self.size = count * units * (1 if pooling in ("mean", "last") else 2)
        self.working_width = working_width(count, width, units)
        require_weights(count * (units + 1) * (width + links + 2), f"{count} reservoirs of {units} units")

        _, sources, rates, backward = zip(
            *itertools.product(range(copies), self.streams, leak_rates, directions), strict=True
        )
        columns = np.array([stream + (-1,) * (width - len(stream)) for stream in sources])
        used = (columns >= 0)[..., None]
        random = np.random.default_rng(seed)
        offsets = np.stack([_draw_offsets(random, units, links) for _ in range(count)])
        diagonals = random.standard_normal((count, links, units))
        radii = np.array([spectral_radius_of(*matrix) for matrix in zip(offsets, diagonals, strict=True)])
        inputs = random.uniform(-1, 1, (count, width, units)) * used / np.sqrt(used.sum(1, keepdims=True))
        weights = Weights(
            columns=torch.tensor(columns),
            inputs=_single(inputs * input_scale),
            offsets=torch.tensor(offsets),
            diagonals=_single(diagonals * (spectral_radius / radii)[:, None, None]),
            biases=_single(random.uniform(-bias_scale, bias_scale, (count, units))),
            starts=_single(random.uniform(-1, 1, (count, units)) if random_start else np.zeros((count, units))),
            leak_rates=_single(rates),
            backward=torch.tensor(backward),
        )
        for name, tensor in weights._asdict().items():
            # The kernels trust the columns, so these never come from a file.
            self.register_buffer(name, tensor, persistent=name != "columns")

    @property
    def weights(self) -> Weights:
        return Weights(**self._buffers)  # type: ignore[arg-type]  # None of them is None.

    def forward(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, time, width] -> [batch, 1, size]: each embedding is a sequence of one step."""
        if features.ndim != 3 or features.shape[2] < self.columns_read or frames.shape != features.shape[:1]:
            raise InputError(
                f"The reservoir takes features [batch, time, {self.columns_read}] and frames [batch], "
                f"not {list(features.shape)} and {list(frames.shape)}."
            )
        if self.pooling == "views":
            embeddings = encode(
                features, frames, self.weights, self.washout, views=views(features, frames, self.voicing)
            )
            means, deviations = embeddings.chunk(2, dim=2)
            embeddings = torch.cat([means, (deviations + LEAST_DEVIATION).log()], dim=2)
        else:
            embeddings = encode(features, frames, self.weights, self.washout, last=self.pooling == "last")
            embeddings = embeddings.chunk(2, dim=2)[0] if self.pooling == "mean" else embeddings
        return embeddings.reshape(-1, 1, self.size), torch.ones_like(frames)

    def sources(self) -> tuple[Streams, Tensor]:
        """The streams, and for each number of the embedding, the stream that it is made from."""
        count = len(self.streams)
        return self.streams, torch.arange(self.size) // (self.size // self.copies // count) % count

    def extra_repr(self) -> str:
        return ", ".join(
            f"{name}={getattr(self, name)}" for name in ("streams", "size", "pooling", "voicing", "washout")
        )


def views(features: Tensor, frames: Tensor, voicing: int | None) -> Tensor:
    """[batch, time, 4]: how much each frame counts as voiced, as unvoiced, as early and as late.

    These are v + 0.05, 1.05 − v, (1 − p)³ and p³, for the frame's position p in (0, 1) and v = sigmoid(3·voicing).
    Without a `voicing` column, the first two weight all frames alike.
    """
    position = (torch.arange(features.shape[1], device=features.device) + 0.5) / frames.to(features.device)[:, None]
    voiced = torch.zeros_like(position) if voicing is None else torch.sigmoid(3 * features[..., voicing].float())
    return torch.stack([voiced + 0.05, 1.05 - voiced, (1 - position) ** 3, position**3], dim=2)


def _draw_offsets(random: np.random.Generator, units: int, links: int) -> np.ndarray:
    """Distinct diagonals along which each unit reaches all the others. Even ones alone would make two reservoirs."""
    while True:
        offsets = np.sort(random.choice(units, links, replace=False))
        if math.gcd(units, *offsets) == 1:
            return offsets


def _single(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
