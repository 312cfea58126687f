from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from emotion.evaluation.intervals import paired_interval, resampled_unit, uar_interval
from emotion.evaluation.predictions import Predictions
from tests.evaluation.made_up import answered, made_up


def taken(predictions, rows):
    utterances, digests = ([column[row] for row in rows] for column in (predictions.utterances, predictions.digests))
    return Predictions(
        utterances, predictions.labels, predictions.probabilities[rows], predictions.folds[rows], digests
    )


def uar(predictions, rows):
    truth, correct = predictions.truth[rows], predictions.correct[rows]
    return np.mean([correct[truth == index].mean() for index in set(truth)])


def scipy_interval(statistic, keys):
    units = [np.flatnonzero(np.array(keys) == key) for key in sorted(set(keys))]
    count = len(units)
    tail = stats.norm.cdf(np.sqrt(count / (count - 1)) * stats.t.ppf(0.025, count - 1))
    return stats.bootstrap(
        [np.arange(count)],
        lambda drawn: statistic(np.concatenate([units[index] for index in drawn])),
        n_resamples=4000,
        confidence_level=1 - 2 * tail,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval


@pytest.mark.parametrize("speakers", [0, 10, 40])
def test_interval_agrees_with_scipy(speakers):
    predictions = made_up(rows=280, speakers=speakers)
    low, high = scipy_interval(lambda rows: uar(predictions, rows), predictions.speakers if speakers else range(280))
    assert uar_interval(predictions, seed=0) == pytest.approx([low, high], abs=0.06 * (high - low))


def test_paired_interval_agrees_with_scipy_whatever_the_order_of_the_rows():
    first, second = made_up(rows=280, seed=1), made_up(rows=280, skill=2.5, seed=2)
    low, high = scipy_interval(lambda rows: uar(first, rows) - uar(second, rows), first.speakers)
    shuffled = taken(second, np.random.default_rng(0).permutation(280))
    assert paired_interval(first, shuffled, seed=0) == pytest.approx([low, high], abs=0.06 * (high - low))
    assert paired_interval(second, shuffled, seed=0) == [0, 0]


def test_interval_holds_the_truth_about_95_times_in_100_with_ten_speakers():
    generator = np.random.default_rng(0)
    truth, speakers = np.tile([0, 1, 2], 100), np.repeat(np.arange(10), 30)
    blank = answered(truth, truth, speakers=[f"s{speaker}" for speaker in speakers])
    held = []
    for seed in range(300):
        right = generator.random(300) < generator.beta(7, 3, size=10)[speakers]
        low, high = uar_interval(replace(blank, probabilities=np.eye(3)[np.where(right, truth, truth - 1)]), seed)
        held.append(low <= 0.7 <= high)
    assert 0.92 <= np.mean(held) <= 0.98


@pytest.mark.parametrize(("speakers", "unit"), [(0, "utterances"), (4, "utterances"), (5, "speakers")])
def test_utterances_stand_in_for_too_few_speakers(speakers, unit):
    assert resampled_unit(made_up(speakers=speakers)) == unit


@pytest.mark.parametrize("speakers", [0, 10])
def test_testing_the_same_utterances_again_does_not_narrow_the_interval(speakers):
    once = made_up(speakers=speakers)
    low, high = uar_interval(once, seed=0)
    repeated = uar_interval(taken(once, np.tile(np.arange(200), 9)), seed=0)
    assert repeated == pytest.approx([low, high], abs=0.06 * (high - low))


def test_the_seed_alone_fixes_the_interval():
    predictions = made_up()
    backwards = taken(predictions, np.arange(200)[::-1])
    assert uar_interval(predictions, seed=3) == uar_interval(backwards, seed=3) != uar_interval(predictions, seed=4)
