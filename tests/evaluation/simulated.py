"""Runs whose true score is known, for measuring how often an interval holds it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from emotion.data.manifest import Utterance
from emotion.evaluation.intervals import interval, paired_interval
from emotion.evaluation.predictions import ClassPredictions, RatingPredictions

#: In logits: how far the second run is behind the first.
HANDICAP = 0.4


class Study(NamedTuple):
    speakers: int
    clips: int
    classes: int
    accuracy: float
    #: The standard deviation of the speakers' logits. Half of that variance is common to the two runs.
    spread: float
    #: Whether speakers and classes differ in their numbers of clips, by factors of up to four.
    unequal: bool = False


class RatingStudy(NamedTuple):
    speakers: int
    clips: int
    ccc: float
    #: The shares of the variance that lie between speakers.
    between_in_truth: float
    between_in_errors: float
    unequal: bool = False


def coverage(study, runs, seed=0):
    """For the UAR and for a paired difference: the share of intervals that hold the truth, and their mean width.

    The width is in units of an oracle's, which knows the standard deviation of the estimate.
    """
    random = np.random.default_rng(seed)
    sizes = np.geomspace(0.5, 2, study.speakers) if study.unequal else np.ones(study.speakers)
    speakers = np.repeat(np.arange(study.speakers), np.rint(study.clips * sizes).astype(int))
    truth = np.arange(len(speakers)) % study.classes
    if study.unequal:
        shares = np.geomspace(1, 4, study.classes)
        truth = random.choice(study.classes, len(speakers), p=shares / shares.sum())
    labels = [str(label) for label in range(study.classes)]
    utterances = [Utterance(Path(), labels[label], f"s{each}") for label, each in zip(truth, speakers, strict=True)]
    digests = [str(row) for row in range(len(truth))]

    logits = logit(study.accuracy) - np.array([[0], [HANDICAP]])
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    true_uars = expit(logits + study.spread * points) @ weights / weights.sum()
    estimates, intervals = [], []
    for _ in range(runs):
        skill = (random.normal(size=study.speakers) + random.normal(size=(2, study.speakers))) * study.spread / 2**0.5
        # Half of the clips are as hard for one run as for the other.
        luck = np.where(random.random(len(truth)) < 0.5, random.random(len(truth)), random.random((2, len(truth))))
        right = luck < expit(logits + skill[:, speakers])
        answers = np.eye(study.classes)[np.where(right, truth, truth - 1)]
        first, second = (ClassPredictions(utterances, labels, each, speakers, digests) for each in answers)
        uars = np.mean([right[:, truth == label].mean(axis=1) for label in np.unique(truth)], axis=0)
        estimates.append([uars[0], uars[0] - uars[1]])
        intervals.append([interval(first), paired_interval(first, second)])
    return _judged(intervals, estimates, [true_uars[0], true_uars[0] - true_uars[1]])


def rating_coverage(study, runs, seed=0):
    """As `coverage`, for the CCC of one rating."""
    random = np.random.default_rng(seed)
    sizes = np.geomspace(0.5, 2, study.speakers) if study.unequal else np.ones(study.speakers)
    speakers = np.repeat(np.arange(study.speakers), np.rint(study.clips * sizes).astype(int))
    digests = [str(row) for row in range(len(speakers))]

    def drawn(share):
        """Of unit variance, with this share of it between speakers."""
        between, within = random.normal(size=study.speakers)[speakers], random.normal(size=len(speakers))
        return share**0.5 * between + (1 - share) ** 0.5 * within

    # With truth and errors of unit variance, these answers have the truth's variance and a CCC equal to the slope.
    slopes = study.ccc * np.array([1, 0.9])
    estimates, intervals = [], []
    for _ in range(runs):
        truth, common = drawn(study.between_in_truth), drawn(study.between_in_errors)
        errors = [(common + drawn(study.between_in_errors)) / 2**0.5 for _ in slopes]
        utterances = [
            Utterance(Path(), None, f"s{each}", ratings=(x,)) for each, x in zip(speakers, truth, strict=True)
        ]
        first, second = (
            RatingPredictions(
                utterances, ["x"], (slope * truth + (1 - slope**2) ** 0.5 * own)[:, None], speakers, digests
            )
            for slope, own in zip(slopes, errors, strict=True)
        )
        estimates.append([first.score, first.score - second.score])
        intervals.append([interval(first), paired_interval(first, second)])
    return _judged(intervals, estimates, [slopes[0], slopes[0] - slopes[1]])


def _judged(intervals, estimates, true):
    low, high = np.transpose(intervals, (2, 0, 1))
    held = ((low <= true) & (true <= high)).mean(axis=0)
    return np.c_[held, (high - low).mean(axis=0) / (2 * 1.96 * np.std(estimates, axis=0))]
