from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from emotion.evaluation.intervals import interval, paired_interval, resampled_unit
from emotion.evaluation.predictions import ClassPredictions, Predictions
from tests.evaluation.made_up import answered, made_up
from tests.evaluation.simulated import Study, coverage


def taken(predictions, rows):
    utterances, digests = ([column[row] for row in rows] for column in (predictions.utterances, predictions.digests))
    return ClassPredictions(utterances, predictions.labels, predictions.answers[rows], predictions.folds[rows], digests)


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
        n_resamples=2000,
        confidence_level=1 - 2 * tail,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval


@pytest.mark.parametrize("speakers", [0, 10, 40])
def test_interval_agrees_with_scipys_bootstrap(speakers):
    predictions = made_up(rows=840, speakers=speakers)
    low, high = scipy_interval(lambda rows: uar(predictions, rows), predictions.speakers if speakers else range(840))
    assert interval(predictions) == pytest.approx([low, high], abs=0.06 * (high - low))


def test_paired_interval_is_students_on_the_speakers_differences_whatever_the_order_of_the_rows():
    first, second = made_up(rows=700, seed=1), made_up(rows=700, skill=2.5, seed=2)
    scores = ([uar(run, np.arange(speaker, 700, 10)) for speaker in range(10)] for run in (first, second))
    shuffled = taken(second, np.random.default_rng(0).permutation(700))
    assert paired_interval(first, shuffled) == pytest.approx(stats.ttest_rel(*scores).confidence_interval())


@pytest.mark.parametrize(
    "study",
    [
        Study(2, 6, 2, 0.95, 0.0),
        Study(2, 60, 4, 0.7, 1.0),
        Study(3, 30, 6, 0.4, 0.5, unequal=True),
        Study(4, 60, 2, 0.9, 1.0),
        Study(10, 30, 3, 0.7, 0.7, unequal=True),
    ],
    ids=str,
)
def test_both_intervals_hold_the_truth_at_least_9_times_in_10(study):
    held, _ = coverage(study, runs=500).T
    assert held.min() >= 0.9


def test_with_many_speakers_they_are_hardly_wider_than_an_oracles():
    held, widths = coverage(Study(40, 12, 4, 0.7, 0.7), runs=300).T
    assert held.min() >= 0.92
    assert widths.max() <= 1.15


@pytest.mark.parametrize("speakers", [None, "ab" * 6, "abcd" * 3])
def test_twelve_right_answers_leave_doubt(speakers):
    truth = np.arange(12) % 3
    perfect = answered(truth, truth, speakers=speakers)
    wilson = stats.binomtest(12, 12).proportion_ci(method="wilson").low
    low, high = interval(perfect)
    assert high == pytest.approx(1)
    assert 0.6 < low < wilson if speakers else low == pytest.approx(wilson)
    low, high = paired_interval(perfect, perfect)
    assert -low == high > 0.15


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.sampled_from([None, *"abc"])), min_size=1, max_size=30))
def test_every_interval_has_width_and_holds_its_estimate(rows):
    truth, one, other, speakers = map(list, zip(*rows, strict=True))
    first, second = answered(truth, one, speakers=speakers), answered(truth, other, speakers=speakers)
    score, other_score = (uar(run, np.arange(len(rows))) for run in (first, second))
    for (low, high), estimate in (interval(first), score), (paired_interval(first, second), score - other_score):
        assert -1 <= low < high <= 1
        assert low - 1e-9 <= estimate <= high + 1e-9


@pytest.mark.parametrize(
    ("speakers", "unit"), [(0, "utterances"), (1, "utterances"), (["ann", None], "utterances"), (2, "speakers")]
)
def test_utterances_stand_in_for_fewer_than_two_named_speakers(speakers, unit):
    assert resampled_unit(made_up(speakers=speakers)) == unit


def test_unnamed_utterances_do_not_count_as_further_voices():
    truth, speakers = np.arange(600) % 3, ["ann", "bob", None, None] * 150
    right = np.random.default_rng(0).random(600) < np.tile([0.66, 0.74, 0.7, 0.7], 150)
    predictions = answered(truth, np.where(right, truth, truth - 1), speakers=speakers)
    named = replace(predictions, voices=["ann", "bob", "cy", "di"] * 150)
    assert np.ptp(interval(predictions)) > 1.5 * np.ptp(interval(named))


@pytest.mark.parametrize("speakers", [0, 10])
def test_testing_the_same_utterances_again_does_not_narrow_the_interval(speakers):
    once = made_up(speakers=speakers)
    assert interval(taken(once, np.tile(np.arange(200)[::-1], 9))) == pytest.approx(interval(once))


@pytest.mark.parametrize("speakers", [0, 10])
def test_nor_do_copies_under_other_names_even_when_read_back(speakers, tmp_path):
    once = made_up(speakers=speakers)
    renamed = [replace(each, speaker=each.speaker and f"{each.speaker} again") for each in once.utterances]
    replace(
        taken(once, np.tile(np.arange(200), 2)),
        utterances=[*once.utterances, *renamed],
        digests=[*map(str, range(400))],
        voices=once.speakers * 2,
        groups=[*range(200)] * 2,
    ).write_csv(tmp_path / "twice.csv")
    assert interval(Predictions.read_csv(tmp_path / "twice.csv")) == pytest.approx(interval(once))
