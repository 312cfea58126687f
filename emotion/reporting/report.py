"""A run's report: one page that needs no network and no script, and whose size does not follow the corpus."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emotion.data.manifest import Utterance
from emotion.evaluation.metrics import f1_scores, reliability
from emotion.evaluation.predictions import ClassPredictions, Predictions
from emotion.evaluation.wording import common_folder, measure
from emotion.reporting.charts import confusion_shares, learning_curves
from emotion.reporting.pages import write_page
from emotion.reporting.scatter import Vectors, scatter_map

MOST_CLASSES = 50
MOST_MISTAKES = 12


class ClassRow(NamedTuple):
    label: str
    tested: int
    recall: float | None
    precision: float | None
    f1: float | None
    #: The count and the share of this class's predictions that went to each class.
    answers: list[tuple[int, float]]


class Mistake(NamedTuple):
    utterance: Utterance
    predicted: str
    confidence: float


def write_report(
    path: Path,
    *,
    metrics: Mapping[str, Any],
    predictions: Predictions,
    record: Mapping[str, Any],
    curves: Mapping[str, Mapping[int, Sequence[float]]],
    vectors: Vectors,
    cues: object = None,
) -> None:
    """`curves` maps a figure's name and a fold to a value for each epoch; `vectors` has a row for each prediction."""
    write_page(
        path,
        f"{predictions.target}.html",
        metrics=metrics,
        measure=measure(metrics),
        record=record,
        curves=learning_curves(curves),
        folder=common_folder(utterance.path for utterance in predictions.utterances),
        cues=cues,
        **(_sections(metrics, predictions, vectors) if isinstance(predictions, ClassPredictions) else {}),
    )


def _sections(metrics: Mapping[str, Any], predictions: ClassPredictions, vectors: Vectors) -> dict[str, Any]:
    labels = [predictions.labels[index] for index in predictions.truth]
    return {
        "classes": _classes(metrics),
        "bins": reliability(predictions),
        "map": scatter_map(vectors, predictions.utterances, labels, ~predictions.correct),
        "mistakes": _confident_mistakes(predictions),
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


def _confident_mistakes(predictions: ClassPredictions) -> list[Mistake]:
    """Each utterance at most once, however many folds got it wrong."""
    confidence, wrong = predictions.confidence, np.flatnonzero(~predictions.correct)
    mistakes: dict[Utterance, Mistake] = {}
    for row in wrong[np.argsort(-confidence[wrong], kind="stable")]:
        utterance, predicted = predictions.utterances[row], predictions.labels[predictions.predicted[row]]
        mistakes.setdefault(utterance, Mistake(utterance, predicted, confidence[row]))
        if len(mistakes) == MOST_MISTAKES:
            break
    return list(mistakes.values())
