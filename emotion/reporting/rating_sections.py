"""The parts of a report that only ratings have."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from emotion.evaluation.grouping import number_groups
from emotion.evaluation.predictions import RatingPredictions
from emotion.reporting.charts import Axis, worst_rows
from emotion.reporting.scatter import Vectors, scatter_maps

MOST_PLOTS = 6
MOST_MAPS = 2
#: The predictions in one cell of a grid of this side become one dot.
CELLS = 28
SHADES = 4


class Plot(NamedTuple):
    """One rating, predicted against true."""

    name: str
    axis: Axis
    #: The mean true and predicted rating of each dot, as fractions of the axis, and the number of predictions in it.
    dots: list[tuple[float, float, int]]


def sections(metrics: Mapping[str, Any], predictions: RatingPredictions, vectors: Vectors) -> dict[str, Any]:
    """The values that `ratings.html` needs."""
    utterances, names, truth, answers = (
        predictions.utterances,
        predictions.labels,
        predictions.truth,
        predictions.answers,
    )
    spreads = np.where(np.ptp(truth, axis=0) > 0, truth.std(axis=0), 1)
    errors = np.abs(answers - truth) / spreads
    worst = errors.argmax(axis=1)
    return {
        "plots": [*map(_plot, names[:MOST_PLOTS], truth.T, answers.T)],
        "maps": dict(zip(names, scatter_maps(vectors, utterances, [*map(_ranges, truth.T[:MOST_MAPS])]), strict=False)),
        "misses": [
            (utterances[row], names[worst[row]], truth[row, worst[row]], answers[row, worst[row]])
            for row in worst_rows(utterances, errors.max(axis=1))
        ],
    }


def _plot(name: str, truth: np.ndarray, answers: np.ndarray) -> Plot:
    pairs = np.stack([truth, answers])
    axis = Axis.around(pairs.min(), pairs.max(), steps=9)
    places = (pairs - axis.ticks[0]) / (axis.ticks[-1] - axis.ticks[0])
    across, up = (CELLS * places).astype(int).clip(0, CELLS - 1)
    _, dot, counts = np.unique(across * CELLS + up, return_inverse=True, return_counts=True)
    x, y = ((np.bincount(dot, each) / counts).tolist() for each in places)
    return Plot(name, axis, [*zip(x, y, counts.tolist(), strict=True)])


def _ranges(ratings: np.ndarray) -> dict[str, np.ndarray]:
    """The rows of each quarter of the ratings, from the lowest."""
    groups: dict[str, np.ndarray] = {}
    for rows in number_groups(ratings, SHADES):
        name = " to ".join(dict.fromkeys(f"{ratings[row]:.4g}" for row in rows[[0, -1]]))
        groups[name] = np.concatenate([groups.get(name, rows[:0]), rows])
    return groups
