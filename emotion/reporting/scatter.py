"""A map of the utterances: their vectors on the first two principal components."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emotion.data.manifest import Utterance
from emotion.evaluation.grouping import rows_by

MOST_POINTS = 1500
SUBSPACE = 10
POWER_STEPS = 2

#: Gives the vectors of some rows, so that only those that are drawn need be in memory.
Vectors = Callable[[np.ndarray], np.ndarray]


class Point(NamedTuple):
    #: From 0 to 1.
    x: float
    y: float
    utterance: Utterance
    hollow: bool


@dataclass(frozen=True)
class ScatterMap:
    groups: dict[str, list[Point]]
    #: The share of the variance along the two axes.
    explained: float
    shown: int
    total: int


def scatter_map(
    vectors: Vectors, utterances: Sequence[Utterance], groups: Sequence[str], hollow: np.ndarray | None = None
) -> ScatterMap:
    """What the macro `scatter` in `figures.html` draws. All arguments have a row for each utterance."""
    return scatter_maps(vectors, utterances, [rows_by(groups)], hollow)[0]


def scatter_maps(
    vectors: Vectors,
    utterances: Sequence[Utterance],
    groupings: Sequence[Mapping[str, np.ndarray]],
    hollow: np.ndarray | None = None,
) -> list[ScatterMap]:
    """The same points under several groupings, each of which has the rows of its groups."""
    rows = np.sort(np.random.default_rng(0).permutation(len(utterances))[:MOST_POINTS])
    places, explained = principal_plane(vectors(rows))
    spans = np.ptp(places, axis=0)
    places = 0.5 + (places - places.min(axis=0) - spans / 2) / np.where(spans > 0, spans, 1)
    points = {
        row: Point(x, y, utterances[row], hollow is not None and hollow[row])
        for row, (x, y) in zip(rows.tolist(), places.tolist(), strict=True)
    }
    drawn = (
        {group: [points[row] for row in own.tolist() if row in points] for group, own in grouping.items()}
        for grouping in groupings
    )
    return [
        ScatterMap({group: own for group, own in each.items() if own}, explained, len(rows), len(utterances))
        for each in drawn
    ]


def principal_plane(vectors: np.ndarray) -> tuple[np.ndarray, float]:
    """The standardised vectors' first two principal components, and their share of the variance.

    A few steps of subspace iteration find them in far less time than scikit-learn takes to import.
    """
    # Starting from one of the vectors makes a constant dimension exactly zero, with no rounding left to magnify.
    centred = np.subtract(vectors, vectors[0], dtype=np.float32)
    centred -= centred.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    centred *= 1 / np.where(lengths > 0, lengths, 1)
    basis = np.random.default_rng(0).standard_normal((len(centred), SUBSPACE), dtype=np.float32)
    for _ in range(POWER_STEPS):
        basis, _ = np.linalg.qr(centred @ (basis.T @ centred).T)
    turn, strengths, _ = np.linalg.svd(basis.T @ centred, full_matrices=False)
    places = np.pad(basis @ turn * strengths, [(0, 0), (0, 1)])[:, :2]
    return places, float(np.square(strengths[:2]).sum() / max(np.count_nonzero(lengths), 1))
