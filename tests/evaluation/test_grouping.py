from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score

from emotion.data.manifest import Utterance
from emotion.errors import InputError
from emotion.evaluation.grouping import chosen_columns, column_groups
from emotion.evaluation.metrics import score
from tests.evaluation.made_up import made_up, with_fields


def sizes(cells):
    groups = column_groups([Utterance(Path(), extras={"x": str(cell)}) for cell in cells], "x")
    assert sorted(np.concatenate([*groups.values()])) == [*range(len(cells))]
    return [(name, len(rows)) for name, rows in groups.items()]


def test_spellings_are_one_value_and_numbers_are_in_order():
    assert sizes(["Male", "", "male ", "Male", "10", "9", "9.0", "9,5"]) == [
        *[("9", 2), ("9,5", 1), ("10", 1), ("Male", 3), (None, 1)]
    ]


def test_many_numbers_are_cut_at_their_quartiles():
    assert sizes([*range(59, 19, -1), "NA"]) == [*[(f"{age} to {age + 9}", 10) for age in (20, 30, 40, 50)], ("NA", 1)]
    assert sizes([*range(11), *[99] * 100]) == [("0 to 10", 11), ("99", 100)]
    assert sizes([*range(1, 12), *[0] * 100]) == [("0", 100), ("1 to 11", 11)]


def test_rare_values_of_text_are_pooled():
    groups = sizes([*(f"sentence {number}" for number in range(100)), "yes", "yes"])
    assert (len(groups), groups[-2:]) == (31, [("yes", 2), ("(all others)", 71)])


@given(st.lists(st.one_of(st.text(max_size=3), st.integers(), st.floats()), min_size=1, max_size=60))
def test_any_column_has_each_row_in_one_of_a_few_groups(cells):
    assert len(sizes(cells)) <= 42


def test_columns_are_named_in_any_case_and_sex_is_the_default():
    utterances = [Utterance(Path(), extras={"Sex": "f", "age": "3"})]
    chosen = [chosen_columns(utterances, by) for by in (None, [], "AGE", ["age", "speaker", "sex", "Age"])]
    assert chosen == [["Sex"], [], ["age"], ["age", "Sex"]]
    assert chosen_columns([Utterance(Path())], None) == []
    with pytest.raises(InputError, match=r"'accent', which the data lack.*Sex, age"):
        chosen_columns(utterances, ["accent"])
    with pytest.raises(InputError, match="takes a list"):
        chosen_columns(utterances, {"sex": 1})


def test_each_group_and_corpus_has_its_own_score():
    predictions = with_fields(made_up(), extras=[{"sex": "f"}, {"Sex": "m"}], corpus=["a", *"b" * 9])
    metrics, truth, predicted = score(predictions, ["sex"]), predictions.truth, predictions.predicted
    for group, rows, speakers in [(metrics["by"]["sex"][1], np.s_[1::2], 5), (metrics["corpora"][0], np.s_[::10], 1)]:
        assert group["uar"] == pytest.approx(balanced_accuracy_score(truth[rows], predicted[rows]))
        assert group["uar_interval"][0] < group["uar"] <= group["uar_interval"][1]
        assert (group["speakers"], group["interval_resamples"] == "speakers") == (speakers, speakers > 1)
