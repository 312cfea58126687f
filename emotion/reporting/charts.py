"""The numbers behind the charts. Positions are fractions of an axis; the templates turn them into pixels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from emotion.data.manifest import Utterance

MOST_CURVES = 20
MOST_CURVE_POINTS = 150
MOST_MISTAKES = 12
IMAGE_PIXELS = 360
#: The title and the factor of each curve that its name does not describe well.
CURVES = {"validation_uar": ("Validation UAR (%)", 100), "validation_ccc": ("Validation CCC", 1)}
DARKEST = np.array([31, 79, 168])


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def around(cls, low: float, high: float, finest_step: float = 1e-6, steps: int = 5) -> Self:
        """Round ticks that cover the range in about so many steps."""
        wanted = max((high - low) / steps, finest_step, abs(high) * 1e-5)
        decade = 10.0 ** math.floor(math.log10(wanted))
        step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= wanted)
        first = math.floor(low / step)
        return cls([index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)])

    def place(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


PERCENT = Axis.around(0, 100)


@dataclass(frozen=True)
class LearningCurves:
    name: str
    epochs: Axis
    values: Axis
    #: The (epoch, value) points of each fold that is drawn.
    lines: dict[int, list[tuple[int, float]]]
    folds: int


def learning_curves(curves: Mapping[str, Mapping[int, Sequence[float]]]) -> list[LearningCurves]:
    """A chart for each figure that has a line to draw."""
    charts = []
    for name, folds in curves.items():
        title, scale = CURVES.get(name, (name.replace("_", " ").capitalize(), 1))
        lines = {fold: points for fold, values in folds.items() if len(points := _thinned(values, scale)) > 1}
        if drawn := dict(list(lines.items())[:MOST_CURVES]):
            epochs, values = zip(*(point for points in drawn.values() for point in points), strict=True)
            axes = Axis.around(1, max(epochs), finest_step=1), Axis.around(min(values), max(values))
            charts.append(LearningCurves(title, *axes, drawn, len(lines)))
    return charts


def _thinned(values: Sequence[float], scale: float) -> list[tuple[int, float]]:
    points = [(epoch, scale * value) for epoch, value in enumerate(values, 1) if math.isfinite(value)]
    kept = np.linspace(0, len(points) - 1, min(len(points), MOST_CURVE_POINTS)).round().astype(int)
    return [points[index] for index in kept]


def tenths(scores: Sequence[float], in_per_cent: bool) -> tuple[list[int], Axis, Axis]:
    """How many scores fall in each tenth of their scale, an axis for that scale, and one for the counts."""
    lowest = -1 if min(scores) < 0 else 0
    counts = np.histogram(np.clip(scores, -1, 1), lowest + np.arange(11) * (1 - lowest) / 10)[0].tolist()
    return counts, PERCENT if in_per_cent else Axis.around(lowest, 1), Axis.around(0, max(counts), finest_step=1)


def worst_rows(utterances: Sequence[Utterance], faults: np.ndarray) -> list[int]:
    """The rows with the largest faults above 0. An utterance comes once, however many folds tested it."""
    rows: dict[Utterance, int] = {}
    for row in np.argsort(-faults, kind="stable").tolist():
        if len(rows) == MOST_MISTAKES or faults[row] <= 0:
            break
        rows.setdefault(utterances[row], row)
    return [*rows.values()]


def confusion_shares(metrics: Mapping[str, Any]) -> np.ndarray:
    """The confusion matrix with each true class's row as fractions of that class."""
    confusion = np.array(metrics["confusion"])
    return confusion / confusion.sum(axis=1, keepdims=True).clip(min=1)


def confusion_image(metrics: Mapping[str, Any]) -> np.ndarray:
    """[height, width, 3] bytes: true classes down and predicted ones across, in the order of `labels`."""
    shares = confusion_shares(metrics)
    colours = (255 + shares[..., None] * (DARKEST - 255)).round().astype(np.uint8)
    cell = max(1, IMAGE_PIXELS // len(shares))
    return colours.repeat(cell, axis=0).repeat(cell, axis=1)
