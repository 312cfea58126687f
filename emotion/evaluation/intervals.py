"""95% intervals of a score, and of its difference between two runs.

One speaker's utterances tend to be right or wrong together, so the variance comes from the jackknife over speakers.
Few speakers can agree by chance, so a second estimate, which needs no disagreement, bounds it from below.
"""

from collections.abc import Hashable, Iterable, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from emotion.evaluation.predictions import ClassPredictions, Predictions

UPPER_TAIL = 0.975
FEWEST_SPEAKERS = 2
#: The lower bound assumes a correlation of a / (degrees of freedom + b) between two outcomes of one speaker. These are
#: a and b. A speaker moves ratings more than it moves right and wrong answers.
ASSUMED_CORRELATION = {"classes": (0.15, 0), "ratings": (0.7, 2)}
Z = NormalDist().inv_cdf(UPPER_TAIL)

#: One run, or several that differ in their seeds and whose scores are averaged.
Runs = Predictions | Sequence[Predictions]


class Design(NamedTuple):
    """How the predictions depend on each other."""

    #: By digest: the unit that the jackknife leaves out, and the group of copies.
    units: dict[str, int]
    groups: dict[str, int]
    #: Student's quantile for the effective number of units.
    quantile: float
    #: The number of independent predictions that these count as in the lower bound (effective sample size).
    size: float


def resampled_unit(runs: Runs) -> str:
    """What the jackknife leaves out: "speakers", or "utterances" where fewer than two speakers are named."""
    return "speakers" if len(set(_voices(_listed(runs))) - {None}) >= FEWEST_SPEAKERS else "utterances"


def interval(runs: Runs) -> list[float]:
    """The 95% interval of the score. For several runs, it also allows for the spread of their scores."""
    runs = _listed(runs)
    design, score = _design(runs), _score(runs)
    variance = _variance(_left_out(runs, design.units)) + _between_seeds(runs)
    bounds = _proportion_bounds if isinstance(runs[0], ClassPredictions) else _correlation_bounds
    return bounds(score, variance, design)


def paired_interval(first: Runs, second: Runs) -> list[float]:
    """The 95% interval of score(first) − score(second), for runs on the same audio. A unit is left out of both."""
    first, second = _listed(first), _listed(second)
    design, difference = _design(first), _score(first) - _score(second)
    variance = _variance(_left_out(first, design.units) - _left_out(second, design.units))
    variance += _between_seeds(first) + _between_seeds(second)
    if isinstance(first[0], ClassPredictions):
        least, most = _least_variance_of_proportions(first, second, design), 1.0
    else:
        least, most = _least_variance_of_correlations(first, second, design), 2.0
    half = max(design.quantile * variance**0.5, Z * least**0.5)
    return [max(difference - half, -most), min(difference + half, most)]


def _proportion_bounds(uar: float, variance: float, design: Design) -> list[float]:
    """Wilson's interval for an effective sample size n, after Korn and Graubard (1998).

    n = min(UAR (1 − UAR) / variance · (z / t)², the design's size)

    It is widened to hold Student's interval of the logit, since near 100% the rare hard speaker is often not drawn.
    """
    from scipy.special import expit, logit

    size, ends = design.size, [uar]
    if variance > 1e-12 and 0 < uar < 1:
        size = min(size, uar * (1 - uar) / variance * (Z / design.quantile) ** 2)
        reach = design.quantile * variance**0.5 / (uar * (1 - uar))
        ends += expit(logit(uar) + np.array([-reach, reach])).tolist()
    pull = Z**2 / size
    centre, half = uar + pull / 2, (pull * uar * (1 - uar) + pull**2 / 4) ** 0.5
    ends += [(centre - half) / (1 + pull), (centre + half) / (1 + pull)]
    return [max(min(ends), 0.0), min(max(ends), 1.0)]


def _correlation_bounds(ccc: float, variance: float, design: Design) -> list[float]:
    """Student's interval of Fisher's z = artanh CCC. The variance is at least that of independent pairs, 1/(n − 3)."""
    inside = float(np.clip(ccc, -1 + 1e-9, 1 - 1e-9))
    reach = max(design.quantile * variance**0.5 / (1 - inside**2), Z / max(design.size - 3, 1e-9) ** 0.5)
    low, high = np.tanh(np.arctanh(inside) + np.array([-reach, reach])).tolist()
    return [min(low, ccc), max(high, ccc)]


def _least_variance_of_proportions(
    first: Sequence[Predictions], second: Sequence[Predictions], design: Design
) -> float:
    """The variance of paired proportions, with one more disagreement each way (Bonett and Price, 2012)."""
    audio = _numbered(digest for run in (*first, *second) for digest in run.digests)
    credits = [
        sign * run.weights * (run.answers.argmax(axis=1) == run.truth) / len(side)
        for sign, side in ((1, first), (-1, second))
        for run in side
    ]
    gaps, size = np.bincount(audio, np.concatenate(credits)), design.size
    disagreement = (np.abs(gaps).sum() * size + 2) / (size + 2)
    return float((disagreement - (gaps.sum() * size / (size + 2)) ** 2) / (size + 2))


def _least_variance_of_correlations(
    first: Sequence[Predictions], second: Sequence[Predictions], design: Design
) -> float:
    """The jackknife's variance over utterances, scaled from their number to the design's size."""
    gaps = _left_out(first, design.groups) - _left_out(second, design.groups)
    return _variance(gaps) * len(gaps) / design.size


def _design(runs: Sequence[Predictions]) -> Design:
    """Units of unequal weights w count as (Σw)² / Σw² (Kish). The unnamed are one unit, which adds no freedom."""
    from scipy.special import stdtrit

    digests, voices = [digest for run in runs for digest in run.digests], _voices(runs)
    weights = np.concatenate([run.weights for run in runs]) / len(runs)
    groups = _numbered(group for run in runs for group in _groups(run))
    by_speaker = resampled_unit(runs) == "speakers"
    units = _numbered(voices) if by_speaker else groups
    between_groups, between_units = ((np.bincount(each, weights) ** 2).sum() for each in (groups, units))
    count = min(1 / between_units, len(set(voices) - {None}) if by_speaker else np.inf)
    freedom = max(count - 1, 1)
    a, b = ASSUMED_CORRELATION[runs[0].target]
    size = 1 / (between_groups + a / (freedom + b) * max(between_units - between_groups, 0))
    unit_of, group_of = (dict(zip(digests, each.tolist(), strict=True)) for each in (units, groups))
    return Design(unit_of, group_of, float(stdtrit(freedom, UPPER_TAIL)), float(size))


def _listed(runs: Runs) -> Sequence[Predictions]:
    return [runs] if isinstance(runs, Predictions) else runs


def _score(runs: Sequence[Predictions]) -> float:
    return fmean(run.score for run in runs)


def _voices(runs: Sequence[Predictions]) -> list[str | None]:
    return [voice for run in runs for voice in run.voices or run.speakers]


def _groups(run: Predictions) -> Sequence[str]:
    """Each row's group under the name of one of its digests, which other runs share."""
    names = dict(sorted(zip(run.groups, run.digests, strict=False)))
    return [names[group] for group in run.groups] or run.digests


def _numbered(keys: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _left_out(runs: Sequence[Predictions], unit_of: dict[str, int]) -> np.ndarray:
    """The runs' mean score without each unit in turn."""
    count = max(unit_of.values()) + 1
    return np.mean([run.left_out(np.array([unit_of[each] for each in run.digests]), count) for run in runs], axis=0)


def _variance(left_out: np.ndarray) -> float:
    """The jackknife's variance: (n − 1) / n · Σ (θᵢ − mean θ)²."""
    return float((len(left_out) - 1) * left_out.var())


def _between_seeds(runs: Sequence[Predictions]) -> float:
    """The variance of the runs' mean score, from how their scores differ."""
    return float(np.var([run.score for run in runs])) / max(len(runs) - 1, 1)
