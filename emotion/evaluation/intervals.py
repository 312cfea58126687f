"""95% intervals of the unweighted average recall (UAR), and of its difference between two runs.

One speaker's utterances tend to be right or wrong together, so the variance comes from the jackknife over speakers.
Few speakers can agree by chance, so a second estimate, which needs no disagreement, is a floor to it.
"""

from collections.abc import Hashable, Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from emotion.evaluation.predictions import Predictions

UPPER_TAIL = 0.975
FEWEST_SPEAKERS = 2
#: The correlation between two outcomes of one speaker that the floor assumes, divided by the degrees of freedom.
ASSUMED_CORRELATION = 0.15
Z = NormalDist().inv_cdf(UPPER_TAIL)


class Design(NamedTuple):
    """How the predictions depend on each other."""

    #: For each prediction: the unit that the jackknife leaves out, and the weight in the UAR.
    units: np.ndarray
    weights: np.ndarray
    #: Student's quantile for the effective number of units.
    quantile: float
    #: The number of independent predictions that the floor takes these to be worth.
    size: float


def resampled_unit(predictions: Predictions) -> str:
    """What the jackknife leaves out: "speakers", or "utterances" where fewer than two speakers are named."""
    return "speakers" if len(set(_voices(predictions)) - {None}) >= FEWEST_SPEAKERS else "utterances"


def uar_interval(predictions: Predictions) -> list[float]:
    """Wilson's interval for an effective sample size n, after Korn and Graubard (1998).

    n = min(UAR (1 − UAR) / variance · (z / t)², the design's size)

    It is widened to hold Student's interval of the logit, since near 100% the rare hard speaker is often not drawn.
    """
    from scipy.special import expit, logit

    design = _design(predictions)
    uar = min(float(design.weights @ predictions.correct), 1.0)
    variance = _variance(_left_out(design.units, predictions))
    size, ends = design.size, [uar]
    if variance > 1e-12:
        size = min(size, uar * (1 - uar) / variance * (Z / design.quantile) ** 2)
        reach = design.quantile * variance**0.5 / (uar * (1 - uar))
        ends += expit(logit(uar) + np.array([-reach, reach])).tolist()
    pull = Z**2 / size
    centre, half = uar + pull / 2, (pull * uar * (1 - uar) + pull**2 / 4) ** 0.5
    ends += [(centre - half) / (1 + pull), (centre + half) / (1 + pull)]
    return [max(min(ends), 0.0), min(max(ends), 1.0)]


def paired_interval(first: Predictions, second: Predictions) -> list[float]:
    """The interval of UAR(first) − UAR(second), for runs tested on the same audio. A unit is left out of both.

    The floor is the variance of paired proportions, with one more disagreement each way (Bonett and Price, 2012).
    """
    design = _design(first)
    unit_of = dict(zip(first.digests, design.units.tolist(), strict=True))
    units = [np.array([unit_of[digest] for digest in run.digests]) for run in (first, second)]
    variance = _variance(_left_out(units[0], first) - _left_out(units[1], second))
    difference = float(design.weights @ first.correct - _weights(second) @ second.correct)
    audio = _numbered([*first.digests, *second.digests])
    gaps = np.bincount(audio, np.r_[design.weights * first.correct, -_weights(second) * second.correct])
    disagreement = (np.abs(gaps).sum() * design.size + 2) / (design.size + 2)
    floor = (disagreement - (difference * design.size / (design.size + 2)) ** 2) / (design.size + 2)
    half = max(design.quantile * variance**0.5, Z * floor**0.5)
    return [max(difference - half, -1.0), min(difference + half, 1.0)]


def _design(predictions: Predictions) -> Design:
    """Units of unequal weights w count as (Σw)² / Σw² (Kish). The unnamed are one unit, which adds no freedom."""
    from scipy.special import stdtrit

    weights, voices = _weights(predictions), _voices(predictions)
    groups = _numbered(predictions.groups or predictions.digests)
    by_speaker = resampled_unit(predictions) == "speakers"
    units = _numbered(voices) if by_speaker else groups
    between_groups, between_units = ((np.bincount(each, weights) ** 2).sum() for each in (groups, units))
    count = min(1 / between_units, len(set(voices) - {None}) if by_speaker else np.inf)
    freedom = max(count - 1, 1)
    size = 1 / (between_groups + ASSUMED_CORRELATION / freedom * max(between_units - between_groups, 0))
    return Design(units, weights, float(stdtrit(freedom, UPPER_TAIL)), float(size))


def _voices(predictions: Predictions) -> Sequence[str | None]:
    return predictions.voices or predictions.speakers


def _weights(predictions: Predictions) -> np.ndarray:
    tested = np.bincount(predictions.truth)
    return 1 / (tested[predictions.truth] * np.count_nonzero(tested))


def _numbered(keys: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _left_out(units: np.ndarray, predictions: Predictions) -> np.ndarray:
    """The UAR without each unit in turn, over the classes that remain. Without the only unit, it is 0."""
    truth, correct, width = predictions.truth, predictions.correct, len(predictions.labels)
    tested, hits = np.bincount(truth), np.bincount(truth, correct)
    recalls = hits / tested.clip(1)
    cells, cell_of = np.unique(units * width + truth, return_inverse=True)
    unit, label = np.divmod(cells, width)
    others, their_hits = tested[label] - np.bincount(cell_of), hits[label] - np.bincount(cell_of, correct)
    totals = recalls.sum() + np.bincount(unit, their_hits / others.clip(1) - recalls[label])
    return totals / (np.count_nonzero(tested) - np.bincount(unit, others == 0)).clip(1)


def _variance(left_out: np.ndarray) -> float:
    """The jackknife's: (n − 1) / n · Σ (θᵢ − mean θ)²."""
    return float((len(left_out) - 1) * left_out.var())
