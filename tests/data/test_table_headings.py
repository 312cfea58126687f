"""Columns that a table holds under other headings, or in other shapes, are never passed over."""

import json
from functools import partial

import openpyxl
import pytest

from emotion.data.sources import load_manifest
from emotion.errors import InputError
from tests.data.trees import table_manifest


@pytest.fixture
def read(tmp_path):
    return partial(table_manifest, tmp_path)


def with_column(heading, cells):
    return f"path,{heading}\n" + "".join(f"{row}.wav,{cell}\n" for row, cell in enumerate(cells.split("|")))


@pytest.mark.parametrize("heading", ["split", "Split_Set", "set", "Subset", "partition", "data split"])
def test_a_split_under_its_usual_headings(read, heading):
    manifest = read(with_column(heading, "Train|Development|Test1|Test2"))
    assert [each.split for each in manifest.utterances] == ["train", "validation", "test", "test"]


@pytest.mark.parametrize("cells", ["a|b", "train|", "train|other", "train1|test1"])
def test_a_set_that_is_no_split_is_kept_as_typed(read, cells):
    manifest = read(with_column("set", cells))
    assert (manifest.utterances[0].split, manifest.utterances[0].extras) == (None, {"set": cells.split("|")[0]})
    assert manifest.notes == ("Columns read: path. Other columns, not learned from: set.",)


@pytest.mark.parametrize("heading", ["chan", "ch", "Speaker channel", "channel_num"])
def test_a_channel_under_its_usual_headings(read, heading):
    assert [each.channel for each in read(with_column(heading, "0|1")).utterances] == [0, 1]


def test_a_listener_is_not_taken_for_the_speaker(read):
    assert read(with_column("subject,spk", "1,ann|2,ann")).speakers == ["ann"]
    assert read(with_column("participant,actor", "1,ann|2,bob")).speakers == ["1", "2"]
    content = with_column("participant,actor", "1,ann|2,ann")
    with pytest.raises(InputError, match=r"data\.columns\.speaker=actor"):
        read(content)
    assert read(content, columns={"speaker": "actor"}).speakers == ["ann"]
    assert read(content, columns={"rater": "participant"}).speakers == ["ann"]


@pytest.mark.parametrize("mark", ["-", "--", "?", "."])
def test_a_mark_for_no_label_is_no_class(read, mark):
    content = with_column("label", f"sad|calm|{mark}")
    with pytest.raises(InputError, match="missing value"):
        read(content)
    assert read(content, drop=mark).labels == ["calm", "sad"]


def test_signs_are_classes_and_quotation_marks_make_none(read):
    assert read(with_column("label", "+|-")).labels == ["+", "-"]
    with pytest.raises(InputError, match="one class"):
        read(with_column("label", "'anger'|anger"))


@pytest.mark.parametrize(
    "row",
    [
        {"audio": {"path": "a.wav", "start": 1, "end": 2.5}},
        {"audio": {"path": "a.wav", "offset": 1, "duration": 1.5}},
        {"path": "a.wav", "duration": 60, "segment": {"start": 1, "end": 2.5}},
        {"path": "a.wav", "start": [1, 2.5]},
    ],
)
def test_a_cut_that_json_nests(read, row):
    (utterance,) = read(json.dumps(row)).utterances
    assert (utterance.start, utterance.end) == (1, 2.5)


def test_a_range_in_json_is_never_passed_over(read):
    with pytest.raises(InputError, match=r"data\.columns\.start=segment"):
        read(json.dumps({"path": "a.wav", "segment": [1, 2.5]}))


@pytest.mark.parametrize("heading", ["end", "label", "speaker", "link"])
def test_a_formula_without_a_result_is_no_empty_cell(tmp_path, heading):
    workbook = openpyxl.Workbook()
    for row in ["path", heading], ["a.wav", "=1+1"]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    read = partial(load_manifest, {"kind": "table", "path": tmp_path / "a.xlsx"}, tmp_path)
    if heading == "link":
        assert len(read().utterances) == 1
    else:
        with pytest.raises(InputError, match=r"never calculated.*row 2"):
            read()
