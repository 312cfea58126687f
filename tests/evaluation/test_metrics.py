import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from emotion.errors import InputError
from emotion.evaluation.metrics import score
from tests.evaluation.made_up import answered, made_up


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=40))
@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
def test_scores_agree_with_scikit_learn_and_are_strict_json(pairs):
    truth, predicted = map(list, zip(*pairs, strict=True))
    metrics = score(answered(truth, predicted, labels="01234"))
    present = sorted(set(truth))
    recalls = reference.recall_score(truth, predicted, labels=present, average=None)
    assert metrics["uar"] == pytest.approx(reference.balanced_accuracy_score(truth, predicted))
    assert metrics["accuracy"] == pytest.approx(reference.accuracy_score(truth, predicted))
    assert metrics["macro_f1"] == pytest.approx(reference.f1_score(truth, predicted, average="macro"))
    assert metrics["confusion"] == reference.confusion_matrix(truth, predicted, labels=range(5)).tolist()
    assert metrics["recall"] == pytest.approx(dict(zip(map(str, present), recalls, strict=True)))
    assert json.loads(json.dumps(metrics, allow_nan=False)) == metrics


def test_uar_averages_over_the_classes_that_are_present():
    assert score(answered([1, 1], [1, 2]))["uar"] == 0.5


def test_calibration_error_agrees_with_scikit_learns_curve():
    predictions = made_up(rows=2000, skill=1.0)
    confidence = predictions.answers.max(axis=1).astype(float)
    accuracies, confidences = calibration_curve(predictions.correct, confidence, n_bins=10)
    counts = np.histogram(confidence, bins=10, range=(0, 1))[0]
    expected = np.average(abs(accuracies - confidences), weights=counts[counts > 0])
    assert score(predictions)["calibration_error"] == pytest.approx(expected)


def test_full_confidence_falls_in_the_last_bin():
    assert score(answered([0, 0, 1, 1], [0, 0, 1, 0]))["calibration_error"] == 0.25


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("group", "count"), [("speaker", 13), ("fold", 10)])
def test_each_speaker_and_fold_is_scored_on_its_own_rows(group, count):
    predictions = made_up(rows=80, speakers=13)
    keys = np.array(predictions.speakers) if group == "speaker" else predictions.folds
    entries = score(predictions)[f"{group}s"]
    assert len(entries) == count
    for entry in entries:
        truth, predicted = predictions.truth[keys == entry[group]], predictions.predicted[keys == entry[group]]
        assert entry["predictions"] == len(truth)
        assert entry["uar"] == pytest.approx(reference.balanced_accuracy_score(truth, predicted))
        assert entry["accuracy"] == pytest.approx(reference.accuracy_score(truth, predicted))


def test_a_diverged_model_gets_a_message_and_no_score():
    with pytest.raises(InputError, match="not finite"):
        replace(made_up(), answers=np.full((200, 7), np.nan))
