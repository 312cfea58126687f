from dataclasses import replace
from math import nan
from statistics import fmean, multimode

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from emotion.evaluation.agreement import agreement
from tests.evaluation.made_up import answered, made_up, rated, with_fields

#: Four raters and twelve units, with gaps: the example in Krippendorff, "Computing Krippendorff's Alpha-Reliability".
RATERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
UNITS = [*zip(*RATERS, strict=True)]


@pytest.mark.parametrize("folds", [1, 3])
def test_alpha_is_the_published_one_however_often_an_utterance_is_tested(folds):
    votes = [tuple(vote for vote in unit if vote != ".") for unit in UNITS]
    ratings = [tuple((nan if vote == "." else float(vote),) for vote in unit) for unit in UNITS]
    rows = [*range(12), *[*range(5)] * (folds - 1)]
    nominal = agreement(with_fields(made_up(12, "12345"), votes=votes).subset(rows))["label"]
    numeric = agreement(with_fields(rated(12, ["x"]), each_rating=ratings).subset(rows))["x"]
    assert (round(nominal["alpha"], 3), round(numeric["alpha"], 3)) == (0.743, 0.849)
    assert {(each["utterances"], each["judgements"]) for each in (nominal, numeric)} == {(11, 40)}


def test_a_rater_and_the_model_meet_the_same_majority_of_the_others():
    random, predictions = np.random.default_rng(0), made_up(60, "abc")
    votes = [tuple(random.choice([*"abcz", each.label], random.integers(6))) for each in predictions.utterances]
    cases = []
    for given, answer in zip(votes, predictions.predicted, strict=True):
        own = [vote for vote in given if vote != "z"]
        for place, vote in enumerate(own):
            leading = multimode(own[:place] + own[place + 1 :])
            cases += [(label, vote, "abc"[answer], 1 / len(leading)) for label in leading]
    truth, rater, model, weights = zip(*cases, strict=True)
    found = agreement(with_fields(predictions, votes=votes))["label"]
    expected = [balanced_accuracy_score(truth, answers, sample_weight=weights) for answers in (rater, model)]
    assert [found["raters"], found["model"]] == pytest.approx(expected)


def test_a_rater_and_the_model_meet_the_same_mean_of_the_others():
    random, predictions = np.random.default_rng(0), rated(50)
    given = predictions.truth[:, None] + random.normal(size=(50, 3, 2))
    given[random.random(given.shape) < 0.3] = nan
    found = agreement(with_fields(predictions, each_rating=[tuple(map(tuple, own)) for own in given]))
    for column, name in enumerate(predictions.labels):
        cases = []
        for values, answer in zip(given[..., column], predictions.answers[:, column], strict=True):
            own = values[~np.isnan(values)]
            cases += [(fmean(np.delete(own, at)), own[at], answer) for at in range(len(own)) if len(own) > 1]
        truth, *sides = np.transpose(cases)
        # The CCC is 1 less the mean squared error over that of all pairings.
        expected = [1 - np.mean((truth - side) ** 2) / np.mean((truth[:, None] - side) ** 2) for side in sides]
        assert [found[name]["raters"], found[name]["model"]] == pytest.approx(expected)


def test_single_judgements_give_nothing_and_constant_ones_no_alpha():
    assert agreement(made_up()) == agreement(with_fields(made_up(), votes=[("anger",)])) == {}
    assert agreement(rated()) == agreement(with_fields(rated(), each_rating=[((1, nan), (nan, 2))])) == {}
    assert agreement(with_fields(answered([0, 0], [0, 1]), votes=[("0", "0")]))["label"]["alpha"] is None
    constant = with_fields(rated(9, ["x"]), each_rating=[((0.1,),) * 3])
    assert agreement(replace(constant, answers=np.full((9, 1), 0.1)))["x"]["alpha"] is None
