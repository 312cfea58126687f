"""Runs whose true UAR is known, for measuring how often an interval holds it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from emotion.data.manifest import Utterance
from emotion.evaluation.intervals import interval, paired_interval
from emotion.evaluation.predictions import ClassPredictions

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
    (low, high), true = np.transpose(intervals, (2, 0, 1)), [true_uars[0], true_uars[0] - true_uars[1]]
    held = ((low <= true) & (true <= high)).mean(axis=0)
    return np.c_[held, (high - low).mean(axis=0) / (2 * 1.96 * np.std(estimates, axis=0))]
