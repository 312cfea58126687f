"""The scores of a run, from its pooled test predictions."""

from collections.abc import Mapping, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from emotion.evaluation.agreement import agreement
from emotion.evaluation.grouping import column_groups, rows_by
from emotion.evaluation.intervals import interval, paired_interval, resampled_unit
from emotion.evaluation.predictions import ClassPredictions, Predictions, RatingPredictions
from emotion.evaluation.wording import MEASURES

CALIBRATION_BINS = 10


class Bin(NamedTuple):
    """The predictions of one range of confidence."""

    predictions: int
    confidence: float
    accuracy: float


def score(predictions: Predictions, by: Sequence[str] = ()) -> dict[str, Any]:
    """Plain JSON values, also `by` some of the utterances' extras. Scores are fractions."""
    utterances = predictions.utterances
    corpora = rows_by(utterance.corpus for utterance in utterances)
    return {
        "target": predictions.target,
        **_with_interval(predictions),
        **_details(predictions),
        "raters": agreement(predictions),
        "corpora": _groups(predictions, "corpus", corpora),
        "by": {column: _groups(predictions, "value", column_groups(utterances, column)) for column in by},
        "folds": _briefly(predictions, "fold", predictions.folds.tolist()),
        "speakers": _briefly(predictions, "speaker", predictions.speakers),
    }


def alternative(other: Predictions, own: Predictions) -> dict[str, Any]:
    """Another model's scores on the same utterances, with what the run's own model gains over it."""
    return _with_interval(other) | {"gain": own.score - other.score, "gain_interval": paired_interval([own], [other])}


def _with_interval(predictions: Predictions) -> dict[str, Any]:
    return brief(predictions) | {
        MEASURES[predictions.target].interval_key: interval(predictions),
        "interval_resamples": resampled_unit(predictions),
        **_parts(predictions),
    }


def _groups(predictions: Predictions, name: str, members: Mapping[Any, np.ndarray]) -> list[dict[str, Any]]:
    parts = ((key, predictions.subset(rows)) for key, rows in members.items())
    return [
        {name: key, **_with_interval(part), "speakers": len(set(part.voices or part.speakers) - {None})}
        for key, part in parts
    ]


def _briefly(predictions: Predictions, name: str, keys: Sequence[Any]) -> list[dict[str, Any]]:
    return [{name: key, **brief(predictions.subset(rows))} for key, rows in rows_by(keys).items()]


@singledispatch
def brief(predictions: Predictions) -> dict[str, Any]:
    """The figures that any part of the predictions has, such as one speaker's."""
    raise NotImplementedError


@singledispatch
def _parts(predictions: Predictions) -> dict[str, Any]:
    """What a corpus or another large group also has, for each class or rating."""
    raise NotImplementedError


@singledispatch
def _details(predictions: Predictions) -> dict[str, Any]:
    """What only the whole run has."""
    raise NotImplementedError


@brief.register
def _brief_of_classes(predictions: ClassPredictions) -> dict[str, Any]:
    return overall(np.bincount(predictions.truth, predictions.correct), np.bincount(predictions.truth))


@_parts.register
def _parts_of_classes(predictions: ClassPredictions) -> dict[str, Any]:
    """`recall` has only the classes that were tested."""
    hits, tested = np.bincount(predictions.truth, predictions.correct), np.bincount(predictions.truth)
    return {"recall": {predictions.labels[each]: float(hits[each] / tested[each]) for each in np.flatnonzero(tested)}}


@_details.register
def _details_of_classes(predictions: ClassPredictions) -> dict[str, Any]:
    confusion = confusion_matrix(predictions)
    return {
        "macro_f1": float(np.nanmean(f1_scores(confusion))),
        "calibration_error": calibration_error(predictions),
        "labels": list(predictions.labels),
        "confusion": confusion.tolist(),
    }


@brief.register
def _brief_of_ratings(predictions: RatingPredictions) -> dict[str, Any]:
    return {
        "mean_ccc": predictions.score,
        "ccc": _named(predictions, predictions.ccc),
        "rmse": _named(predictions, np.square(predictions.answers - predictions.truth).mean(axis=0) ** 0.5),
        "predictions": len(predictions),
    }


@_parts.register
def _parts_of_ratings(predictions: RatingPredictions) -> dict[str, Any]:
    return {"ccc_interval": {name: interval(predictions.only(name)) for name in predictions.labels}}


@_details.register
def _details_of_ratings(predictions: RatingPredictions) -> dict[str, Any]:
    """Pearson's r of each rating, which is 0 where either side is constant."""
    x, y = ((each - each[0]).astype(float) for each in (predictions.truth, predictions.answers))
    covariance, spreads = ((x - x.mean(axis=0)) * y).mean(axis=0), x.std(axis=0) * y.std(axis=0)
    return {
        "pearson": _named(predictions, covariance / np.where(spreads > 0, spreads, np.inf)),
        "ratings": list(predictions.labels),
    }


def _named(predictions: Predictions, values: np.ndarray) -> dict[str, float]:
    return dict(zip(predictions.labels, values.tolist(), strict=True))


def confusion_matrix(predictions: ClassPredictions) -> np.ndarray:
    """Counts, with true classes down and predicted ones across."""
    classes = len(predictions.labels)
    cells = predictions.truth * classes + predictions.predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def overall(hits: np.ndarray, tested: np.ndarray) -> dict[str, Any]:
    """UAR and accuracy from the counts of each class."""
    present = tested > 0
    return {
        "uar": float((hits[present] / tested[present]).mean()),
        "accuracy": float(hits.sum() / tested.sum()),
        "predictions": int(tested.sum()),
    }


def f1_scores(confusion: np.ndarray) -> np.ndarray:
    """2·hits / (tested + predicted) for each class, and NaN for one that was neither tested nor predicted."""
    with np.errstate(invalid="ignore"):
        return 2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))


def reliability(predictions: ClassPredictions) -> list[Bin]:
    """The bins of a reliability diagram, (0, 0.1], (0.1, 0.2], … of the highest probability, without empty ones."""
    confidence, correct = predictions.confidence, predictions.correct
    bins = np.digitize(confidence, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS, right=True)
    members = (bins == index for index in np.unique(bins))
    return [Bin(int(rows.sum()), float(confidence[rows].mean()), float(correct[rows].mean())) for rows in members]


def calibration_error(predictions: ClassPredictions) -> float:
    """Σ over the bins of |accuracy − mean confidence|, weighted by each bin's share of the predictions."""
    gaps = (count * abs(accuracy - confidence) for count, confidence, accuracy in reliability(predictions))
    return sum(gaps) / len(predictions)
