"""Workbooks with several sheets, JSON Lines, and formats that are not tables."""

import io
import json

import openpyxl
import pandas as pd
import pytest

from emotion.data.sources import load_manifest
from emotion.errors import InputError


@pytest.fixture
def load(tmp_path):
    def load(content, name="table", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_manifest({"kind": "table", "path": tmp_path / name, **settings}, tmp_path)

    return load


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row.split(","))
    book.save(content := io.BytesIO())
    return content.getvalue()


def listed(manifest):
    return [(each.path.name, each.label) for each in manifest.utterances]


SHEETS = workbook(Draft=["path,label", "a,sad"], Notes=["File,study"], Final=["Title", "Label,Path,memo", "calm,b,x"])


def test_several_sheets_need_a_choice(load):
    with pytest.raises(InputError, match=r"table: Draft, Final\..*data\.sheet=NAME.*data\.sheet=all"):
        load(SHEETS)
    assert listed(final := load(SHEETS, sheet="final")) == [("b", "calm")]
    assert final.notes[0].startswith("Sheets read: Final (of Draft, Notes, Final).")
    for sheet in "all", ["Draft", "Final"]:
        assert listed(load(SHEETS, sheet=sheet)) == [("a", "sad"), ("b", "calm")]


@pytest.mark.parametrize(
    ("content", "sheet", "message"),
    [
        (SHEETS, "absent", "Draft, Final"),
        (SHEETS, ["final", "absent"], "Draft, Final"),
        ("path\na\n", "final", "since it is text"),
        (workbook(a=["path,label,split", "a,x,test"], b=["path,label", "b,x"]), None, "table: a, b"),
        (workbook(a=["path,label", "a,x"], b=["path,label,tmin,tmax", "b,x,1,2"]), "all", "same headings"),
        (workbook(a=["path,end", "a,1"], b=["path,end", "b,soon"]), "all", r"row 2 of b \(soon\)"),
    ],
    ids=range(6),
)
def test_faulty_choices_of_sheets(load, content, sheet, message):
    with pytest.raises(InputError, match=message):
        load(content, sheet=sheet)


def test_one_number_in_two_cell_formats_is_one_speaker(load):
    book = openpyxl.Workbook()
    book.active.append(["path", "speaker"])
    for row, shown_as in enumerate(["General", "000", "0.00", "@"], 2):
        book.active.append([f"{row}.wav", 3])
        book.active[f"B{row}"].number_format = shown_as
    book.save(content := io.BytesIO())
    assert load(content.getvalue()).speakers == ["3"]


def test_the_columns_read_and_ignored_are_named(load):
    manifest = load(",File,Label,duration,Mood,\n0,a.wav,sad,2.5,low,\n")
    assert manifest.notes == (
        "Columns read: File as path, Label. Other columns, not learned from: column 1, duration, Mood.",
    )


RECORDS = [
    {"file_name": "é.wav", "label": "sad", "speaker": 7, "start": 1.125, "end": 2.5},
    {"label": "calm", "file_name": "b.wav", "speaker": 8, "start": None, "tags": ["x"]},
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace('"file_name": "b.wav"', '"file_name": {"bytes": null, "path": "b.wav"}'),
        json.dumps(RECORDS, indent=2),
        pd.DataFrame(RECORDS).to_json(orient="records", lines=True),
    ],
    ids=range(6),
)
def test_json_lines(load, content):
    assert [(u.path.name, u.label, u.speaker, u.start, u.end) for u in load(content).utterances] == [
        ("é.wav", "sad", "7", 1.125, 2.5),
        ("b.wav", "calm", "8", None, None),
    ]


def test_emobox_counts_channels_and_gives_whole_files(load):
    record = {
        "key": "a",
        "dataset": "x",
        "wav": "a.wav",
        "sample_rate": 16000,
        "length": 3.2,
        "emo": "hap",
        "channel": 1,
    }
    (each,) = load(json.dumps(record)).utterances
    assert (each.path.name, each.label, each.channel, each.end) == ("a.wav", "hap", None, None)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", LINES + '{"file_name": "c.wav",\n', "not valid JSON.*line 4"),
        ("a.jsonl", LINES + "\n3\n", "Row 4 .* not a JSON object"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", "", "empty"),
        ("a.json", json.dumps(dict.fromkeys(range(201))), "200 keys"),
        ("a.json", '[{"id": 1, "annotations": [], "data": {"audio": "a.wav"}}]', "Label Studio"),
        ("a.json", '[{"audio": "a.wav", "label": [{"start": 1, "labels": ["sad"]}]}]', "Label Studio"),
        ("a", 'File type = "ooTextFile"\nObject class = "TextGrid"\n'.encode("utf-16"), "Praat TextGrid"),
        ("a", '<?xml version="1.0"?>\n<ANNOTATION_DOCUMENT AUTHOR="">\n', "ELAN"),
        ("a", "0,500000\t1,250000\tvery sad\r\n", "Audacity"),
        ("segments", "u1 r1 0.5 1.25\n", "Kaldi"),
        ("a.txt", "u1 r1 0.5 1.25\n", "Kaldi"),
        ("a.txt", "default\t\t0.5\t1.25\tsad\n", "ELAN"),
        ("utt2spk", "u1 ann\n", "Kaldi"),
        ("list.txt", "u1 /data/a.wav\n", "Kaldi"),
    ],
    ids=range(15),
)
def test_refusals_name_the_format(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


def test_a_kaldi_folder_is_named(tmp_path):
    (tmp_path / "wav.scp").write_text("u1 sox a.flac -t wav - |\n")
    with pytest.raises(InputError, match="Kaldi"):
        load_manifest({"kind": "table", "path": tmp_path}, tmp_path)
