"""The parts of a report that only classes have."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from emotion.evaluation.metrics import f1_scores, reliability
from emotion.evaluation.predictions import ClassPredictions
from emotion.reporting.charts import confusion_shares, worst_rows
from emotion.reporting.scatter import Vectors, scatter_map

MOST_CLASSES = 50


class ClassRow(NamedTuple):
    label: str
    tested: int
    recall: float | None
    precision: float | None
    f1: float | None
    #: The count and the share of this class's predictions that went to each class.
    answers: list[tuple[int, float]]


def sections(metrics: Mapping[str, Any], predictions: ClassPredictions, vectors: Vectors) -> dict[str, Any]:
    """The values that `classes.html` needs."""
    utterances, labels, confidence = predictions.utterances, predictions.labels, predictions.confidence
    return {
        "classes": _classes(metrics),
        "bins": reliability(predictions),
        "map": scatter_map(vectors, utterances, [labels[index] for index in predictions.truth], ~predictions.correct),
        "mistakes": [
            (utterances[row], labels[predictions.predicted[row]], confidence[row])
            for row in worst_rows(utterances, confidence * ~predictions.correct)
        ],
    }


def _classes(metrics: Mapping[str, Any]) -> list[ClassRow]:
    """The classes in the order of their labels; the most tested ones where there are too many to show."""
    confusion, shares = np.array(metrics["confusion"]), confusion_shares(metrics)
    tested, answered, f1 = confusion.sum(axis=1), confusion.sum(axis=0), f1_scores(confusion)
    shown = np.sort(np.argsort(-tested, kind="stable")[:MOST_CLASSES])
    return [
        ClassRow(
            label=metrics["labels"][index],
            tested=tested[index],
            recall=shares[index, index] if tested[index] else None,
            precision=confusion[index, index] / answered[index] if answered[index] else None,
            f1=f1[index] if tested[index] or answered[index] else None,
            answers=list(zip(confusion[index, shown].tolist(), shares[index, shown].tolist(), strict=True)),
        )
        for index in shown
    ]
