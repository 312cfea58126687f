import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import root_mean_squared_error
from torchmetrics.functional import concordance_corrcoef

from emotion.evaluation.intervals import interval, paired_interval
from emotion.evaluation.metrics import score
from emotion.evaluation.predictions import Predictions
from tests.evaluation.made_up import made_up, rated, with_fields
from tests.evaluation.simulated import RatingStudy, rating_coverage


def test_the_scores_agree_with_other_libraries():
    predictions = rated(rows=3000)
    predictions = replace(predictions, answers=0.7 * predictions.answers + [1, 2])
    truth, answers, metrics = predictions.truth, predictions.answers, score(predictions)
    # TorchMetrics divides variances by n − 1, and Lin by n.
    ccc = concordance_corrcoef(torch.tensor(answers), torch.tensor(truth)).tolist()
    assert [*metrics["ccc"].values()] == pytest.approx(ccc, abs=1 / 3000)
    assert metrics["mean_ccc"] == pytest.approx(np.mean(ccc), abs=1 / 3000)
    assert [*metrics["pearson"].values()] == pytest.approx(stats.pearsonr(truth, answers).statistic)
    assert [*metrics["rmse"].values()] == pytest.approx(
        root_mean_squared_error(truth, answers, multioutput="raw_values")
    )
    assert metrics["speakers"][3]["rmse"]["valence"] == pytest.approx(
        root_mean_squared_error(truth[3::10, 1], answers[3::10, 1])
    )
    for name, (low, high) in metrics["ccc_interval"].items():
        assert low < metrics["ccc"][name] < high


@pytest.mark.parametrize("predictions", [rated(), made_up()], ids=["ratings", "classes"])
def test_leaving_a_unit_out_is_scoring_the_rest(predictions):
    units = np.random.default_rng(0).integers(5, size=len(predictions))
    expected = [predictions.subset(units != unit).score for unit in range(6)]
    assert predictions.left_out(units, 6) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(*[st.sampled_from([0.1, 0.3, -7.0, 1e6])] * 2), min_size=1, max_size=9), st.integers(1, 4))
def test_any_ratings_give_finite_scores_inside_their_intervals(pairs, speakers):
    truth, answers = np.array(pairs).T
    predictions = with_fields(rated(len(pairs), ["x"], speakers), ratings=[(each,) for each in truth])
    metrics = json.loads(json.dumps(score(replace(predictions, answers=answers[:, None])), allow_nan=False))
    low, high = metrics["mean_ccc_interval"]
    assert -1 - 1e-9 <= low <= metrics["mean_ccc"] <= high <= 1 + 1e-9
    if len(set(truth)) == 1 or len(set(answers)) == 1:
        assert (metrics["mean_ccc"], metrics["pearson"]["x"]) == pytest.approx((0, 0), abs=1e-9)


@pytest.mark.parametrize(
    "study",
    [RatingStudy(2, 30, 0.6, 0.3, 0.3), RatingStudy(3, 6, 0.85, 0, 0), RatingStudy(5, 30, 0.85, 0.5, 0.2, True)],
    ids=str,
)
def test_both_intervals_hold_the_truth_at_least_9_times_in_10(study):
    assert rating_coverage(study, runs=300)[:, 0].min() >= 0.9


def test_with_many_speakers_they_are_hardly_wider_than_an_oracles():
    held, widths = rating_coverage(RatingStudy(40, 6, 0.6, 0.2, 0.2), runs=300).T
    assert held.min() >= 0.9
    assert widths.max() < 1.2


@pytest.mark.parametrize("make", [rated, made_up])
def test_seeds_are_averaged_and_repeating_a_run_adds_no_certainty(make):
    first, *others = (make(seed=seed) for seed in range(3))
    assert interval([first, first]) == pytest.approx(interval(first))
    assert paired_interval([first] * 3, others) == pytest.approx(paired_interval(first, others))
    middle = first.score - (others[0].score + others[1].score) / 2
    assert np.mean(paired_interval(first, others)) == pytest.approx(middle)


def test_seeds_that_disagree_widen_the_interval():
    good, bad = rated(2000, noise=0.2), rated(2000, noise=1)
    low, high = interval([good, bad])
    assert low < bad.score < good.score - 0.1 < high


NAMES = st.sampled_from(
    [
        "x",
        "fold",
        "rating_fold",
        "extra_fold",
        "predicted",
        "predicted_x",
        "p_x",
        "label",
        "group",
        "=1+1",
        "'=a",
        "愤怒",
    ]
)


@given(st.lists(NAMES, min_size=1, max_size=5, unique=True), st.lists(NAMES, max_size=5, unique=True), st.booleans())
def test_any_names_of_ratings_classes_and_other_columns_read_back(tmp_path_factory, names, others, ratings):
    path = tmp_path_factory.mktemp("names") / "predictions.csv"
    extras = {name: f"=A{number}" for number, name in enumerate(others)}
    written = with_fields((rated if ratings else made_up)(20, names), extras=[extras, {}], corpus=["a", "b"])
    written.write_csv(path)
    read = Predictions.read_csv(path)
    assert (type(read), read.labels, read.utterances) == (type(written), names, written.utterances)
    np.testing.assert_allclose(read.answers, written.answers, rtol=1e-6)
    assert read.folds.tolist() == written.folds.tolist()
    assert [*read.utterances[0].extras.values()] == [*extras.values()]
    assert ",=" not in path.read_text("utf-8")


def test_ordinary_names_are_the_columns_own(tmp_path):
    with_fields(rated(), extras=[{"sex": "f", "fold": "7"}], corpus=["a"]).write_csv(tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text().splitlines()[0] == (
        "path,speaker,fold,arousal,predicted_arousal,valence,predicted_valence,digest,familiar,corpus,sex,extra_fold"
    )
