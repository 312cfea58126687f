import csv
import datetime
import io
import unicodedata
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.manifest import Utterance
from emotion.data.sources import load_manifest
from emotion.data.tables import table as limits
from emotion.errors import InputError

CLEAN = "path,label,speaker,start,end\na/1.wav,anger,03,0.5,2.25\na/é 2.wav,na,4,1.125,62.5\nb/3.wav,none,10,,\n"
EXPECTED = [
    ("a/1.wav", "anger", "03", 0.5, 2.25),
    ("a/é 2.wav", "na", "4", 1.125, 62.5),
    ("b/3.wav", "none", "10", None, None),
]
SEMICOLONS = CLEAN.replace(",", ";")
FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Excel's CSV": SEMICOLONS.replace(".5", ",5").replace(".25", ",25").replace(".1", ",1").encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Excel's separator hint": "sep=;\n" + SEMICOLONS,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "quoted": "".join('"' + line.replace(";", '";"') + '"\n' for line in SEMICOLONS.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("anger", "Anger\xa0").replace("na,", "NA,").replace("none", "None"),
    "other headings": CLEAN.replace("path,label,speaker,start", "File Name, EMOTION ,Speaker_ID,Start (s)"),
    "a study's headings": CLEAN.replace("label,speaker", "Class,Participant"),
    "longer headings": CLEAN.replace("path,label,speaker", "Audio file,Emotion label,Participant name"),
    "title": "Study 2, by file, with notes\n\nFile;study.xlsx\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "index column": "".join(f"{index or ''},{line},\n" for index, line in enumerate(CLEAN.splitlines())),
    "repeated header": CLEAN.replace("b/3", CLEAN.splitlines()[0] + "\nb/3"),
    "short row": CLEAN.replace("10,,", "10"),
    "backslashes": CLEAN.replace("a/", ".\\a\\"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "clock times": CLEAN.replace("62.5", "1:02.5").replace("2.25", "0 days 00:00:02.250000"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_manifest({"kind": "table", "path": str(tmp_path / "table"), **settings}, tmp_path).utterances

    return read


def summary(utterances, folder):
    return [(u.path.relative_to(folder).as_posix(), u.label, u.speaker, u.start, u.end) for u in utterances]


def saved(workbook):
    workbook.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(read, tmp_path, form):
    assert summary(read(FORMS[form]), tmp_path) == EXPECTED


def test_a_workbook_is_read_as_it_is_shown(read, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the study"])
    sheet = workbook.create_sheet()
    for row in [
        ["Recordings"],
        [],
        [None, "File", "Emotion", "Speaker", "Start", "End"],
        [None, '"a\\1.wav"', "Anger ", 3, 0.5, datetime.time(0, 0, 2, 250000)],
        [None, "a/é 2.wav", "NA", 4, 1.125, datetime.timedelta(seconds=62.5)],
        [None, "b/3.wav", "None", 10.0],
    ]:
        sheet.append(row)
    sheet["H5"] = sheet["H8"] = "a side note"
    sheet["D4"].number_format = "00"
    utterances = read(saved(workbook))
    assert summary(utterances, tmp_path) == EXPECTED
    assert [utterance.row for utterance in utterances] == [4, 5, 6]


@pytest.mark.parametrize(
    ("shown_as", "time", "seconds"),
    [("h:mm", (1, 6), 66), ("HH:MM", (0, 45), 45), ("h:mm:ss", (1, 6), 3960), ("mm:ss.0", (0, 2), 120)],
)
def test_a_clock_time_in_a_workbook_means_what_its_text_would(read, shown_as, time, seconds):
    workbook = openpyxl.Workbook()
    workbook.active.append(["path", "end"])
    workbook.active.append(["a.wav", datetime.time(*time)])
    workbook.active["B2"].number_format = shown_as
    assert read(saved(workbook))[0].end == seconds


@given(
    labels=st.lists(st.text("ab,;|\"'=<[$é生", min_size=1), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, labels, separator, encoding):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows(
            [("label", "path"), *((label, f"{index}.wav") for index, label in enumerate(labels))]
        )
    utterances = load_manifest({"kind": "table", "path": path, "distinct": "all"}, path.parent).utterances
    assert [utterance.label for utterance in utterances] == labels


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    utterances = read('Title\n\npath,notes\na.wav,"two\nlines"\n\nb.wav,\n')
    assert [utterance.row for utterance in utterances] == [4, 6]


def test_only_paths_are_needed(read, tmp_path):
    assert read("path\na.npy\n") == read("path,label\na.npy,\n") == (Utterance(tmp_path / "a.npy", row=2),)


def test_splits(read):
    assert [u.split for u in read("path,split\na,Train\nb,dev\nc,TEST \n")] == ["train", "validation", "test"]


def test_columns_can_be_named_or_ignored(read, tmp_path):
    columns = {"path": "clip", "label": "Mood", "speaker": "label", "start": False, "end": None}
    assert read("Clip,mood,label,start\na.wav,sad,x,Monday\n", columns=columns) == (
        Utterance(tmp_path / "a.wav", "sad", "x", row=2),
    )


def test_where_paths_start(read, tmp_path, monkeypatch):
    (tmp_path / "audio").mkdir()
    monkeypatch.chdir(tmp_path)
    paths = [u.path for u in read("path\na.wav\n/data/b.wav\n", root="audio")]
    assert [str(path) for path in paths] == [f"{tmp_path}/audio/a.wav", "/data/b.wav"]


@pytest.mark.parametrize("prefix", ["C:\\Users\\me\\study\\", "\\\\server\\share\\"])
def test_absolute_windows_paths_are_found_beside_the_table(read, tmp_path, prefix):
    (tmp_path / "a").mkdir()
    for name in "a/1.wav", "1.wav":
        (tmp_path / name).touch()
    utterances = read(f"path\n{prefix}a\\1.wav\n{prefix}absent\\1.wav\n")
    assert [utterance.path for utterance in utterances] == [tmp_path / "a/1.wav", tmp_path / "absent/1.wav"]


def test_a_file_is_found_under_either_spelling_of_its_accents(read, tmp_path):
    (tmp_path / unicodedata.normalize("NFD", "é.wav")).touch()
    assert read("path\né.wav\n")[0].path.exists()


@pytest.mark.parametrize("encoding", ["cp1251", "gbk"])
def test_other_scripts_need_their_encoding_named(read, encoding):
    content = "path,label\na.wav,гнев\n".encode(encoding)
    with pytest.raises(InputError, match=r"data\.encoding"):
        read(content)
    assert read(content, encoding=encoding)[0].label == "гнев"


@pytest.mark.parametrize("time", ["1,234.5", "1.234,5", "1\xa0234,5", "20:34.5", "1.2345E+03", "1234.5 s"])
def test_times(read, time):
    assert read(f"path;end\na.wav;{time}\n")[0].end == 1234.5


@pytest.mark.parametrize(
    ("headings", "cells", "cut"),
    [
        ("start,duration", "1.1,2.2", (1.1, 3.3)),
        ("offset,duration", "1.5,2", (1.5, 3.5)),
        ("offset,end", "1.5,2", (1.5, 2)),
        ("onset,offset", "1.5,2", (1.5, 2)),
        ("Start (sec),End (sec)", "1.5,2", (1.5, 2)),
        ("begin_seconds,Stop time in s", "1.5,2", (1.5, 2)),
        ("Begin Time - ss.msec,End Time - ss.msec", "1.5,2", (1.5, 2)),
        ("startMs,Duration [ms]", "1500,2000", (1.5, 3.5)),
        ("start_sample,start,end", "24000,1.5,2", (1.5, 2)),
        ("start,end,duration", "1.5,2,long", (1.5, 2)),
        ("start,end,duration", "1.5,,2", (1.5, 3.5)),
        ("duration", "2", (None, None)),
        ("segment_start,segment_end", "1.5,2", (1.5, 2)),
        ("uttBeginMs,uttDurationMs", "1500,2000", (1.5, 3.5)),
        ("STARTTIMEINMS,ENDTIMEINMS", "1500,2000", (1.5, 2)),
        ("From,To", "0:01.5,0:02", (1.5, 2)),
        ("from,end", "1.5,2", (1.5, 2)),
        ("tbeg,tdur", "1.5,2", (1.5, 3.5)),
        ("tmin,tmax", "1.5,2", (1.5, 2)),
        ("x_min,x_max", "1.5,2", (1.5, 2)),
        ("turn_onset,turn_offset", "1.5,2", (1.5, 2)),
        ("from,to", "ann,bob", (None, None)),
        ("call_start,call_end", "2026-01-02 10:15,2026-01-02 10:20", (None, None)),
        ("onset_strength,dc_offset,weekend", "0.5,0.1,1", (None, None)),
        ("start,end", "0 days,NaT", (0, None)),
        ("start,end", "NaT,0 days 00:00:01.500000000", (None, 1.5)),
        ("start,end", '"1 day, 0:00:01",1 days 00:00:02', (86401, 86402)),
    ],
)
def test_cuts_under_their_usual_headings(read, headings, cells, cut):
    assert [(u.start, u.end) for u in read(f"path,{headings}\na.wav,{cells}\n")] == [cut]


def test_a_named_column_keeps_its_unit(read):
    (utterance,) = read("path,From (s),To (ms)\na,1,2500\n", columns={"start": "from s", "end": "to ms"})
    assert (utterance.start, utterance.end) == (1, 2.5)


def test_a_file_may_repeat_where_no_cut_is_lost(read):
    assert len(read("path,rater,duration\na,1,2.5\na,2,2.5\n")) == 1
    assert len(read("path,valence\na,1.5\na,2.5\n", columns={"start": False})) == 2


@pytest.mark.parametrize("other", ["agreement\na,anger,0.9\na,fear,0.5", "rater\na,anger,1\na,fear,2"])
def test_votes_are_not_taken_for_times(read, other):
    (utterance,) = read(f"file,label,{other}")
    assert (utterance.votes, utterance.start, utterance.end) == (("anger", "fear"), None, None)


def test_the_better_named_column_counts(read):
    (utterance,) = read("path,Class,emotion,Subject,Speaker ID\na,7b,sad,maths,03\n")
    assert (utterance.label, utterance.speaker) == ("sad", "03")


def test_unknown_headings_are_quoted_from_the_fullest_row_of_any_sheet(read):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Study log"])
    sheet = workbook.create_sheet()
    for row in [["Spring", None, None, None, "draft"], [], ["Take", "Who", "Mood"], ["a.wav", "ann", "sad"]]:
        sheet.append(row)
    with pytest.raises(InputError, match=r"are: Take, Who, Mood\..*\.path=NAME .*\.label=NAME .*\.speaker=NAME"):
        read(saved(workbook))


def test_all_faulty_rows_are_listed_at_once(read):
    with pytest.raises(InputError) as caught:
        read("path,label,split,start,end\na,x,,,\nb,x,later,2,1\n,x,test,soon,\nd,#N/A,test,,,more\ne,#N/A,test\n")
    assert {line.strip() for line in str(caught.value).splitlines()[1:]} == {
        "The path is empty: row 4",
        "The split is empty (add data.columns.split=false to ignore the column): row 2",
        "The split is not train, validation or test (data.columns.split=false ignores it): row 3 (later)",
        "The end is not after the start: row 3",
        "The start is not a time such as 62.5 or 1:02.5: row 4 (soon)",
        "There are more cells than headings (quote text that holds the separator): row 5",
        "A formula's error stands for the label or the speaker: row 6",
    }


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "empty"),
        ("path,label\n", {}, "no rows"),
        ("clip;mood\na.wav;sad\n", {}, r"clip, mood.*data\.columns\.path"),
        ("path,label,Label\na,b,c\n", {}, "two columns"),
        ('path,notes\na.wav,"open\nb.wav,\n', {}, "quotation mark near row 2"),
        ("path;end\na.wav;1,234\n", {}, "fraction or thousands"),
        ("path;start;end\na.wav;0,5;1.234\n", {}, "fraction or thousands"),
        ("path,start\na,1\n", {}, r"no end or duration.*data\.columns\.start=false"),
        ("path,offset\na,1\n", {}, "no end or duration"),
        ("path,start (min),end (min)\na,1,2\n", {}, "seconds or milliseconds"),
        ("path,start_ms,end\na,1,2\n", {}, "say their unit"),
        ("path,start_ms,end_ms\na,1.500,2.500\n", {}, "plain number of milliseconds"),
        ("path,von,bis,notes\na,0,1.5,x\na,1.5,3,y\n", {}, r"start=von' 'data.columns.end=bis"),
        ("path,t0,t1\na,0,2\na,2,3\n", {}, "'t0' and 't1' seem to be the starts and ends"),
        ("path,at,end\na,0,2\na,2,3\n", {}, "'at' and 'end' seem"),
        ("path,word_start,word_end,turn_start,turn_end\na,1,2,0,3\n", {}, "'word_start' and 'word_end' seem"),
        ("path,start of turn,end of turn\na,1,2\n", {}, "seem to be the starts and ends"),
        ("path,segment_start\na,1\n", {}, "no end or duration"),
        ("path,frame_start,frame_end\na,25,75\n", {}, "seconds or milliseconds"),
        ("path,timestamp\na,0:01\na,0:05\n", {}, "listed again, but differs in timestamp"),
        ('path\ttext\na\t"Oh\nb\tno\nc\t"Yes\n', {}, "quotation mark near row 1"),
        ("path,split\na,1\nb,2\n", {}, r"data\.columns\.split=false"),
        ("path,end\na.wav,nan\n", {}, "not a time"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), {}, "Save it as"),
        (b"PK\3\4 and no more", {}, "damaged"),
        (CLEAN, {"columns": {"label": "mood"}}, "no column 'mood'.*path, label"),
        (CLEAN, {"columns": {"lable": "x"}}, r"data\.columns names"),
        (CLEAN, {"columns": "label"}, r"data\.columns names"),
        (CLEAN, {"encoding": "klingon"}, "klingon"),
        (CLEAN, {"first_channel": 1}, "no numbered channels"),
        (CLEAN, {"root": "absent"}, r"data\.root"),
        (CLEAN, {"root": "~absent"}, r"data\.root"),
    ],
)
def test_refusals_name_the_cause(read, content, settings, message):
    with pytest.raises(InputError, match=message):
        read(content, **settings)


def test_limits_on_text(read, tmp_path):
    with pytest.raises(InputError, match="1,000,000 rows"):
        read("path\n" + "a\n" * 1_000_001)
    with pytest.raises(InputError, match="line longer"):
        read("path" + "," * 300_000)
    with (tmp_path / "table").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(InputError, match="100 MB"):
        load_manifest({"kind": "table", "path": tmp_path / "table"}, tmp_path)


def test_limits_on_workbooks_apply_to_their_unpacked_content(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 10)
    monkeypatch.setattr(limits, "MOST_MEGABYTES", 1)
    for xml, message in (b"<row></row>" * 12, "10 rows"), (bytes(2_000_000), "1 MB"):
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("xl/worksheets/sheet1.xml", xml)
        with pytest.raises(InputError, match=message):
            read(content.getvalue())


def test_japanese_vowels(corpora, tmp_path):
    manifest = load_manifest({"kind": "table", "path": corpora / "japanese_vowels/manifest.csv"}, tmp_path)
    splits = [utterance.split for utterance in manifest.utterances if utterance.path.is_file()]
    assert (splits.count("train"), splits.count("test"), len(manifest.labels)) == (270, 370, 9)
