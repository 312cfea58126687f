import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score

from emotion.evaluation.intervals import interval
from emotion.evaluation.ranking import rank
from emotion.evaluation.runs import find_runs
from emotion.evaluation.search import searches
from tests.evaluation.made_up import made_up, rated, write_run

EVEN, ODD = [0.9, 0.1] * 5, [0.1, 0.9] * 5


def job(folder, units, predictions, by_fold, seed=0, **changes):
    settings = {"model": {"kind": "meslin", "units": units}, "seed": seed}
    write_run(folder / f"{units}_seed={seed}", predictions, settings, validation_by_fold=by_fold, **changes)


@pytest.fixture
def searched(tmp_path, compared):
    def outputs():
        terminal = compared()[1]
        return json.loads((tmp_path / "search.json").read_text()), terminal

    return outputs


def choices(search):
    return [int(fold["run"][0]) for fold in search["folds"]]


def mixed(even, odd):
    return replace(even, answers=np.where(even.folds[:, None] % 2, odd.answers, even.answers))


@pytest.mark.parametrize(("make", "key"), [(made_up, "uar"), (rated, "mean_ccc")])
def test_each_fold_takes_its_own_best_in_whatever_order_the_rows_are(tmp_path, searched, make, key):
    first, second = make(seed=1), make(seed=2)
    job(tmp_path, 1, first, EVEN)
    job(tmp_path, 2, second.subset(np.arange(len(second))[::-1]), [*ODD[:-1], 0.95])
    (search,), terminal = searched()
    expected = mixed(first, second)
    assert choices(search) == [1, 2] * 5
    assert [search[key], *search[f"{key}_interval"]] == pytest.approx([expected.score, *interval(expected)])
    assert [row["times_chosen"] for row in search["rows"]] == [5, 5]
    assert search["final"]["settings"] == {"model.units": "2"}
    assert "For a final model, take the best on validation data: model.units=2" in terminal


def test_a_search_on_random_labels_stays_at_chance(tmp_path_factory):
    """As in a real sweep, a setting's luck with a speaker is much the same in validation and in test."""
    found = []
    for sweep in range(4):
        folder = tmp_path_factory.mktemp("sweep")
        for units in range(30):
            guesses = made_up(rows=140, skill=0, spread=0, seed=100 * sweep + units)
            by_fold = [
                guesses.subset(np.isin(guesses.folds, [(fold + 1) % 10, (fold + 2) % 10])).score for fold in range(10)
            ]
            job(folder, units, guesses, by_fold, validation_uar=np.mean(by_fold))
        (ranking,) = rank(find_runs(folder)[0])
        pooled = max(ranking.rows, key=lambda row: row.validation)
        found.append([each.estimate.value for each in (searches(ranking)[0][0], ranking.ranked[0], pooled)])
    honest, best, by_pooled = np.mean(found, axis=0) - 1 / 7
    two_errors = 2 * np.sqrt(1 / 7 * 6 / 7 / 140 / 4)
    assert abs(honest) < two_errors < min(best, by_pooled)


@given(
    st.lists(st.lists(st.sampled_from([None, 0.25, 0.5]), min_size=10, max_size=10), min_size=3, max_size=3),
    st.permutations([0, 1, 3]),
)
def test_no_test_score_sways_a_choice(tmp_path_factory, validations, skills):
    folder, runs = tmp_path_factory.mktemp("sweep"), [made_up(rows=70, skill=skill) for skill in skills]
    validations = [[0.5, *by_fold[1:]] for by_fold in validations]
    for units, (predictions, by_fold) in enumerate(zip(runs, validations, strict=True)):
        job(folder, units, predictions, by_fold)
    (ranking,) = rank(find_runs(folder)[0])
    (search,), _ = searches(ranking)
    expected = np.argmax([[score or 0 for score in by_fold] for by_fold in validations], axis=0)
    assert [ranking.rows.index(choice.row) for choice in search.choices] == expected.tolist()
    predicted = [runs[expected[fold]].predicted[row] for row, fold in enumerate(runs[0].folds)]
    assert search.estimate.value == pytest.approx(balanced_accuracy_score(runs[0].truth, predicted))


def test_seeds_with_one_test_set_choose_together_and_are_never_chosen_among(tmp_path, searched):
    for seed, (first, second) in enumerate([(0.9, 0.8), (0.2, 0.5)]):
        job(tmp_path, 1, made_up(skill=3, seed=seed), [first] * 10, seed)
        job(tmp_path, 2, made_up(skill=1, seed=seed), [second] * 10, seed)
    job(tmp_path, 1, made_up(), [1.0] * 10, seed=2)
    (search,), terminal = searched()
    assert set(choices(search)) == {2}
    assert search["by_seed"] == {str(seed): made_up(skill=1, seed=seed).score for seed in range(2)}
    assert "only the seeds that all of them have (0, 1)" in terminal


def test_seeds_with_other_test_sets_choose_apart(tmp_path, searched):
    for seed, scores in enumerate([(0.9, 0.1), (0.4, 0.5)]):
        folds = np.random.default_rng(seed).permutation(200) % 10
        for units, score in enumerate(scores, 1):
            job(tmp_path, units, replace(made_up(seed=units), folds=folds), [score] * 10, seed)
    (search,), _ = searched()
    assert choices(search) == [1] * 10 + [2] * 10
    assert search["uar"] == pytest.approx((made_up(seed=1).score + made_up(seed=2).score) / 2)


def test_rows_that_cannot_be_searched_are_listed_but_never_chosen(tmp_path, searched):
    perfect, sure = made_up(skill=9), [1.0] * 10
    job(tmp_path, 1, made_up(seed=1), [None, *EVEN[1:]])
    job(tmp_path, 2, made_up(seed=2), [None, *ODD[1:]])
    job(tmp_path, 3, replace(perfect, folds=(perfect.folds + 1) % 10), sure)
    job(tmp_path, 4, perfect, sure, seed=1)
    job(tmp_path, 5, perfect, sure, adapted=True)
    job(tmp_path, 6, perfect, [None] * 10)
    write_run(tmp_path / "released", perfect, validation_uar=1.0)
    (search,), terminal = searched()
    assert choices(search) == [1, 2] * 5
    assert "1 fold had no validation data" in terminal
    assert "In no search: #1, #2, #3 (no other row with the same folds" in terminal
    assert "In no search: #4, #5 (no validation score" in terminal


def test_adapted_rows_have_a_search_of_their_own(tmp_path, searched):
    for units in range(4):
        job(tmp_path, units, made_up(seed=units), ODD if units % 2 else EVEN, adapted=units > 1)
    found, _ = searched()
    assert [(each["adapted"], "adapted" in each["tested_on"], {*choices(each)}) for each in found] == [
        (False, False, {0, 1}),
        (True, True, {2, 3}),
    ]


def test_an_earlier_search_does_not_outlive_its_runs(tmp_path, searched):
    job(tmp_path, 1, made_up(), EVEN)
    job(tmp_path, 2, made_up(), ODD)
    assert searched()[0]
    job(tmp_path, 2, made_up(), ODD[:3])
    found, terminal = searched()
    assert (found, "lacks a fold" in terminal) == ([], True)
