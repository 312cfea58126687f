"""How well the raters agree with each other, beside how well the model agrees with them.

Each judgement is set aside in turn. It and the model's answer are then scored against the same truth: the majority or
the mean of that utterance's other raters.
"""

from functools import singledispatch
from typing import Any

import numpy as np

from emotion.concordance import concordance
from emotion.evaluation.predictions import ClassPredictions, Predictions, RatingPredictions


@singledispatch
def agreement(predictions: Predictions) -> dict[str, dict[str, Any]]:
    """The figures of `label`, or of each rating. What no two raters have judged is left out."""
    raise NotImplementedError


@agreement.register
def _of_votes(predictions: ClassPredictions) -> dict[str, dict[str, Any]]:
    """UARs. Labels that tie among the others share the truth, and votes for classes that the model lacks are unused."""
    classes, width = {label: index for index, label in enumerate(predictions.labels)}, len(predictions.labels)
    votes = [
        row * width + classes[vote]
        for row, utterance in enumerate(predictions.utterances)
        for vote in utterance.votes
        if vote in classes
    ]
    if not votes:
        return {}
    counts = np.bincount(votes, minlength=len(predictions) * width).reshape(-1, width)
    counts[counts.sum(axis=1) < 2] = 0
    if not counts.any():
        return {}
    rows, voted = counts.nonzero()
    others = counts[rows] - np.eye(width, dtype=int)[voted]
    leading = others == others.max(axis=1, keepdims=True)
    truth = leading * (counts[rows, voted] / leading.sum(axis=1))[:, None]
    tested = truth.sum(axis=0)

    def uar(answers: np.ndarray) -> float:
        hits = np.bincount(answers, truth[np.arange(len(rows)), answers], width)
        return float((hits[tested > 0] / tested[tested > 0]).mean())

    counts = counts[_first_rows(predictions) & counts.any(axis=1)]
    sizes = counts.sum(axis=1)
    # As one-hot vectors, m votes lie m − Σ counts² / m about their mean.
    within, total = sizes - (counts**2).sum(axis=1) / sizes, sizes.sum() - (counts.sum(axis=0) ** 2).sum() / sizes.sum()
    return {"label": _figures(uar(voted), uar(predictions.predicted[rows]), sizes, within, total)}


@agreement.register
def _of_ratings(predictions: RatingPredictions) -> dict[str, dict[str, Any]]:
    """CCCs, over the ratings that were given."""
    owners = np.repeat(np.arange(len(predictions)), [len(each.each_rating) for each in predictions.utterances])
    given = np.array([own for each in predictions.utterances for own in each.each_rating], float)
    first, found = _first_rows(predictions), {}
    for name, values, answers in zip(predictions.labels, given.T, predictions.answers.T, strict=False):
        sizes = np.bincount(owners[~np.isnan(values)], minlength=len(predictions))
        paired = ~np.isnan(values) & (sizes[owners] > 1)
        if not paired.any():
            continue
        # Measured from one of the ratings, equal values are exactly zero.
        origin = values[paired][0]
        rows, own = owners[paired], values[paired] - origin
        sums = np.bincount(rows, own, len(predictions))
        others = (sums[rows] - own) / (sizes[rows] - 1)
        within = np.bincount(rows, (own - sums[rows] / sizes[rows]) ** 2, len(predictions))
        raters, model = (float(concordance(others, each)) for each in (own, answers[rows] - origin))
        kept, once = first & (sizes > 1), own[first[rows]]
        found[name] = _figures(raters, model, sizes[kept], within[kept], once.var() * len(once))
    return found


def _figures(raters: float, model: float, sizes: np.ndarray, within: np.ndarray, total: float) -> dict[str, Any]:
    """Krippendorff's α = 1 − (n − 1) / n · Σ within · m / (m − 1) / total, for n judgements, m of each utterance.

    `within` and `total` are sums of squares about each utterance's mean and the overall one. α needs a total above 0.
    """
    count = int(sizes.sum())
    alpha = float(1 - (count - 1) / count * (within * sizes / (sizes - 1)).sum() / total) if total > 0 else None
    return {"raters": raters, "model": model, "alpha": alpha, "utterances": len(sizes), "judgements": count}


def _first_rows(predictions: Predictions) -> np.ndarray:
    """A mask that has each utterance once, however many folds tested it."""
    rows: dict[object, int] = {}
    return np.array([rows.setdefault(each, row) == row for row, each in enumerate(predictions.utterances)])
