import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.evaluation.predictions import Predictions
from emotion.spreadsheet import read_csv, write_csv
from tests.evaluation.made_up import AWKWARD, made_up


def cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_the_file_has_the_documented_columns(tmp_path):
    predictions = made_up(labels=["sad", "愤怒"])
    predictions.write_csv(tmp_path / "p.csv")
    table = pd.read_csv(tmp_path / "p.csv", dtype={"speaker": str})
    assert list(table) == ["path", "speaker", "label", "predicted", "fold", "p_sad", "p_愤怒", "digest", "familiar"]
    assert list(table.iloc[3, :3]) == [str(Path("/corpus/sad-3.wav")), "03", "sad"]
    assert list("p_" + table.predicted) == list(table.filter(like="p_").idxmax(axis=1))
    np.testing.assert_array_equal(table.filter(like="p_").to_numpy(np.float32), predictions.answers)


def test_reading_gives_back_what_was_written(tmp_path):
    whole = made_up(labels=AWKWARD, speakers=["@home", "NA", None])
    cut = replace(whole.utterances[0], path=Path("=a,b.wav"), start=0.0, end=1.25)
    written = replace(whole, utterances=[cut, *whole.utterances[1:]])
    written.write_csv(tmp_path / "p.csv")
    read = Predictions.read_csv(tmp_path / "p.csv")
    assert cells(tmp_path / "p.csv")[0][-4:] == ["start", "end", "digest", "familiar"]
    assert (read.utterances, read.labels, read.digests) == (written.utterances, written.labels, written.digests)
    np.testing.assert_array_equal(read.folds, written.folds)
    np.testing.assert_array_equal(read.answers.astype(np.float32), written.answers)


@pytest.mark.parametrize("text", ["=1+1", "+a", "-1+1", "@SUM(A1)", " =1", "\t1", "\r=1", "＝1"])
def test_a_formula_is_written_as_text(tmp_path, text):
    write_csv(tmp_path / "t.csv", [text], [[text]])
    assert cells(tmp_path / "t.csv") == [[f"'{text}"]] * 2


@pytest.mark.parametrize("cell", ["anger", "03", "/a/b=c.wav", r"C:\a.wav", "'tis", "[red]", "-1", -0.25, -1e-9])
def test_ordinary_cells_are_unchanged(tmp_path, cell):
    write_csv(tmp_path / "t.csv", ["a"], [[cell]])
    assert cells(tmp_path / "t.csv")[1] == [str(cell)]


@given(texts=st.lists(st.text("'=-+1e \t\r\n\",愤"), min_size=1))
def test_any_text_survives_the_guard(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    write_csv(path, ["text"], [[text] for text in texts])
    assert [row["text"] for row in read_csv(path)] == texts


def test_a_file_name_that_is_not_utf8_is_escaped(tmp_path):
    write_csv(tmp_path / "t.csv", ["path"], [["caf\udce9.wav"]])
    assert cells(tmp_path / "t.csv")[1] == [r"caf\udce9.wav"]


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    def rows():
        yield ["new"]
        raise KeyboardInterrupt

    write_csv(tmp_path / "t.csv", ["a"], [["old"]])
    with pytest.raises(KeyboardInterrupt):
        write_csv(tmp_path / "t.csv", ["a"], rows())
    assert [cells(path) for path in tmp_path.iterdir()] == [[["a"], ["old"]]]


def test_a_file_of_the_first_version_has_no_familiar_column_and_opens(tmp_path):
    (tmp_path / "p.csv").write_text("path,speaker,label,predicted,fold,p_a,p_b,digest\nx.wav,s,a,b,0,0.25,0.75,d\n")
    read = Predictions.read_csv(tmp_path / "p.csv")
    assert (read.answers.tolist(), read.familiar) == ([[0.25, 0.75]], [None])
