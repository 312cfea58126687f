"""95% bootstrap intervals of the unweighted average recall (UAR), and of its difference between two runs."""

from collections.abc import Hashable, Iterable
from statistics import NormalDist

import numpy as np

from emotion.evaluation.predictions import Predictions

RESAMPLES = 2000
FEWEST_SPEAKERS = 5
WEIGHTS_AT_ONCE = 2**21


def resampled_unit(predictions: Predictions) -> str:
    """What an interval draws again: "speakers", or "utterances" where too few speakers are named."""
    return "speakers" if len(set(predictions.speakers) - {None}) >= FEWEST_SPEAKERS else "utterances"


def uar_interval(predictions: Predictions, seed: int) -> list[float]:
    unit_of = _units(predictions)
    units = _numbered(unit_of[digest] for digest in predictions.digests)
    recalls = _resampled_recalls(units, predictions.truth, predictions.correct, seed)
    return _percentiles(np.nanmean(recalls, axis=1), len(set(unit_of.values())))


def paired_interval(first: Predictions, second: Predictions, seed: int) -> list[float]:
    """The interval of UAR(first) − UAR(second), for runs tested on the same audio. Each draw serves both runs."""
    unit_of = _units(first)
    units = _numbered(unit_of[digest] for digest in [*first.digests, *second.digests])
    offset = len(first.labels)
    classes = np.concatenate([first.truth, offset + second.truth])
    recalls = _resampled_recalls(units, classes, np.concatenate([first.correct, second.correct]), seed)
    differences = np.nanmean(recalls[:, :offset], axis=1) - np.nanmean(recalls[:, offset:], axis=1)
    return _percentiles(differences, len(set(unit_of.values())))


def _units(predictions: Predictions) -> dict[str, tuple[str, str]]:
    """The unit in which each digest is drawn: its speaker where speakers are resampled, and otherwise itself."""
    by_speaker = resampled_unit(predictions) == "speakers"
    return {
        digest: ("speaker", speaker) if by_speaker and speaker is not None else ("audio", digest)
        for digest, speaker in zip(predictions.digests, predictions.speakers, strict=True)
    }


def _numbered(keys: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _resampled_recalls(units: np.ndarray, classes: np.ndarray, correct: np.ndarray, seed: int) -> np.ndarray:
    """[resamples, classes]: the recalls after drawing as many units as there are, NaN where a class was not drawn."""
    generator = np.random.default_rng(seed)
    tallies, copies = _distinct_tallies(units, 2 * classes + correct, 2 * (classes.max() + 1), generator)
    step = max(1, WEIGHTS_AT_ONCE // len(tallies))
    totals = np.concatenate(
        [
            generator.multinomial(copies.sum(), copies / copies.sum(), min(step, RESAMPLES - done)) @ tallies
            for done in range(0, RESAMPLES, step)
        ]
    )
    misses, hits = totals[:, 0::2], totals[:, 1::2]
    with np.errstate(invalid="ignore"):
        return hits / (hits + misses)


def _distinct_tallies(
    units: np.ndarray, outcomes: np.ndarray, width: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct count of outcomes that a unit has, and how many units have it.

    Units with equal tallies are interchangeable, so 100,000 utterances are drawn as a few dozen kinds. A sum of
    random 64-bit keys, one for each outcome, tells the kinds apart without a table of all the units.
    """
    fingerprints = np.zeros(units.max() + 1, np.uint64)
    np.add.at(fingerprints, units, generator.integers(2**64, size=width, dtype=np.uint64)[outcomes])
    _, kinds, copies = np.unique(fingerprints, return_inverse=True, return_counts=True)
    summed = np.bincount(kinds[units] * width + outcomes, minlength=len(copies) * width).reshape(-1, width)
    return summed / copies[:, None], copies


def _percentiles(resampled: np.ndarray, units: int) -> list[float]:
    """The expanded percentile interval, whose tails are Φ(−√(n / (n − 1)) · t₀.₉₇₅(n − 1)) for n units.

    The plain 2.5% tails are too narrow for the ten or so speakers of a usual corpus.
    """
    freedom = max(units - 1, 1)
    tail = NormalDist().cdf(-((1 + 1 / freedom) ** 0.5) * _student_quantile(freedom))
    return np.quantile(resampled, [tail, 1 - tail]).tolist()


def _student_quantile(freedom: int) -> float:
    """t₀.₉₇₅ by the Cornish–Fisher expansion, since importing SciPy takes longer than all the scoring."""
    z = NormalDist().inv_cdf(0.975)
    terms = [z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384]
    return sum(term / freedom**power for power, term in enumerate(terms))
