import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.audit import Audit
from emotion.data.sources import load_manifest
from emotion.errors import InputError
from emotion.evaluation.grouping import chosen_columns
from emotion.experiment import compose
from tests.data.trees import planned, table_manifest, tree

BOTH = {"ratings": ["arousal", "valence"]}


@pytest.fixture
def read(tmp_path):
    return partial(table_manifest, tmp_path, ratings=True, columns=BOTH)


@pytest.mark.parametrize(
    "content",
    [
        "path,arousal,valence\na,3.5,-1.125\nb,2,0.5",
        "path;Valence;AROUSAL \na;-1,125;3,5\nb;,5;2",
        'path,arousal,valence\na,"3,5","−1,125"\nb,+2,5e-1',
    ],
)
def test_ratings_as_they_are_typed(read, content):
    manifest = read(content)
    assert manifest.ratings == ("arousal", "valence")
    assert [each.ratings for each in manifest.utterances] == [(3.5, -1.125), (2, 0.5)]


@given(values=st.lists(st.floats(-19, 19), min_size=1, max_size=5), mark=st.sampled_from(".,"))
def test_written_numbers_come_back(tmp_path_factory, values, mark):
    values = [0.5, *values]
    rows = "".join(f"{index};{str(value).replace('.', mark)}\n" for index, value in enumerate(values))
    manifest = table_manifest(tmp_path_factory.getbasetemp(), "path;x\n" + rows, columns={"ratings": "x"})
    assert [each.ratings[0] for each in manifest.utterances] == values


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("high", "not a number"),
        ("inf", "not a number"),
        ("3-4", "not a number"),
        ("1,234", "thousands"),
        ("-99", "code"),
    ],
)
def test_a_cell_that_is_no_rating_is_named(read, cell, message):
    with pytest.raises(InputError, match=rf"'valence' .*{message}.*row 3 \({cell}\)"):
        read(f"path;arousal;valence\na;1;2\nb;2;{cell}")


@pytest.mark.parametrize("gap", ["", "NA", "nan", "-"])
def test_a_gap_matters_only_in_a_ratings_run(read, gap):
    content = f"path,label,arousal,valence\na,sad,1,2\nb,,2,3\nc,calm,3,{gap}"
    rated, labelled = read(content), read(content, ratings=False)
    assert ([each.row for each in rated.utterances], [each.row for each in rated.unlabelled]) == ([2, 3], [4])
    assert [each.row for each in labelled.utterances] == [2, 4]
    assert math.isnan(labelled.utterances[1].ratings[1])
    with pytest.raises(InputError, match="row 4: no rating for arousal or valence"):
        Audit(rated).require_usable(False)
    assert not read(content, drop="calm").unlabelled


def test_odd_labels_do_not_matter_in_a_ratings_run(read):
    labels = ["angry", "anger", "nan", "#REF!", "[]"]
    manifest = read(
        "path,label,arousal,valence\n" + "".join(f"{i},{label},{i},{i}\n" for i, label in enumerate(labels))
    )
    assert (len(manifest.utterances), manifest.labels, len(manifest.notes)) == (5, [], 1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "target=ratings needs ratings"),
        ({"ratings": ["power"]}, "no column 'power'"),
        ({"ratings": ["arousal", "Arousal"]}, "twice"),
        ({"ratings": ["valence"]}, "'valence' is 3 for every utterance"),
        ({"ratings": {"a": ["arousal", "valence"], "b": "path"}}, "as many columns"),
    ],
)
def test_refusals(read, columns, message):
    with pytest.raises(InputError, match=message):
        read("path,arousal,valence\na,1,3\nb,2,3", columns=columns)


@pytest.mark.parametrize("kind", ["speakers", "kfold", "holdout", "corpora", "given"])
def test_every_protocol_works_without_labels(read, kind):
    rows = "".join(f"{i},s{i % 12},c{i % 3},{['test', 'train'][i > 9]},{i},{-i}\n" for i in range(36))
    _, plan = planned(read("path,speaker,corpus,split,arousal,valence\n" + rows), kind)
    assert "stratified" not in plan.description
    for fold in plan.folds:
        assert min(map(len, (fold.training, fold.validation, fold.test))) > 0
        assert sorted(np.r_[fold.training, fold.validation, fold.test]) == list(range(36))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("ratings=[arousal,Mean (1-5),érveil]", ["arousal", "Mean (1-5)", "érveil"]),
        ("ratings=arousal,valence", ["arousal", "valence"]),
        ("ratings={arousal:[r 1,02]}", {"arousal": ["r 1", "02"]}),
        ("label=[r1,Rater (2)]", ["r1", "Rater (2)"]),
        ("label=Mood, first", "Mood, first"),
    ],
)
def test_lists_of_headings_on_the_command_line(typed, expected):
    assert compose("train", ["data=table", f"data.columns.{typed}"]).data.columns[typed.split("=")[0]] == expected


def test_emotale_gives_its_raters_judgements(tmp_path):
    tree(tmp_path, ["wav/DK_001_A_1.wav", "wav/EN_004_S_2.wav", "wav/EN_004_S_3.wav"])
    source = {"kind": "emotale", "path": tmp_path / "wav"}
    with pytest.raises(InputError, match=r"annotations\.csv"):
        load_manifest(source, ratings=True)
    headings = ",".join(f"a{rater}_{ending}" for rater in "123" for ending in ("A", "V", "D", "cat"))
    rows = "DK_001_A_1.wav,4,1,5,A,3,2,5,H,5,3,2,H\nEN_004_S_2.wav,1,1,1,S,1,1,1,S,1,1,1,B"
    (tmp_path / "annotations.csv").write_text(f"file,{headings}\n{rows}")
    (tmp_path / "speaker_info.csv").write_text("speaker,gender,age\n001,F,22")

    manifest = load_manifest(source | {"columns": {"ratings": ["valence", "arousal"]}}, ratings=True)
    first, second = manifest.utterances
    assert (first.ratings, first.each_rating) == ((2, 4), ((1, 4), (2, 3), (3, 5)))
    assert (first.extras, second.extras, len(manifest.unlabelled)) == (
        {"label": "anger", "sex": "female"},
        {"label": "sadness"},
        1,
    )
    assert [each.label for each in load_manifest(source).utterances] == ["anger", "sadness", "sadness"]
    assert [each.label for each in load_manifest(source | {"labels": "voted"}).utterances] == ["happiness", "sadness"]
    with pytest.raises(InputError, match="no rating 'power'"):
        load_manifest(source | {"columns": {"ratings": "power"}})


def test_iemocap_rates_the_turns_without_an_agreed_label_too(tmp_path):
    (file := tmp_path / "Session1/dialog/EmoEvaluation/Ses01F_impro01.txt").parent.mkdir(parents=True)
    file.write_text(
        "[6.2 - 8.2]\tSes01F_impro01_F000\tneu\t[2.5000, 3.0000, 1.5000]\n"
        "[9.0 - 9.9]\tSes01F_impro01_M000\txxx\t[1.0000, 4.0000, 2.0000]\n"
    )
    manifest = load_manifest({"kind": "iemocap", "path": tmp_path, "columns": {"ratings": "arousal"}}, ratings=True)
    assert [(each.ratings, each.extras["sex"]) for each in manifest.utterances] == [((3,), "female"), ((4,), "male")]


def test_a_ratings_run_keeps_the_label_as_a_column_to_report_by(read):
    manifest = read("path,emotion,arousal,valence\na,Sad,1,2\nb,,2,3\nc,calm,3,1")
    assert (manifest.labels, chosen_columns(manifest.utterances, ["label"])) == ([], ["label"])
    assert [each.extras for each in manifest.utterances] == [{"label": "sad"}, {}, {"label": "calm"}]


def test_ratings_that_a_run_of_classes_does_not_use_get_a_note(read):
    content = "path,label,arousal,valence\na,sad,1,2\nb,calm,2,3"
    assert "target=ratings" in read(content, ratings=False).notes[-1]
    assert len(read(content).notes) == len(read(content, ratings=False, columns={}).notes) == 1
