"""What a table's rows make of the files beside it."""

import unicodedata

import numpy as np
import pytest
import soundfile

from emotion.data.reading import read_utterance
from emotion.data.sources import load_manifest
from emotion.errors import InputError
from emotion.frontends import MFCC
from tests.data.trees import tree

TONES = np.sin(2 * np.pi * np.outer(np.arange(32000) / 16000, [300, 700])) / 2


@pytest.fixture
def read(tmp_path):
    soundfile.write(tmp_path / "call.wav", TONES, 16000)
    for name in "one.wav", "two.wav":
        soundfile.write(tmp_path / name, TONES[:, 0], 16000)

    def read(content, **settings):
        (tmp_path / "table.csv").write_text(content)
        return load_manifest({"kind": "table", "path": tmp_path / "table.csv", **settings}, tmp_path).utterances

    return read


def pitch(utterance):
    samples, clip = read_utterance(utterance, MFCC())
    return round(np.abs(np.fft.rfft(samples)).argmax() / clip.seconds)


@pytest.mark.parametrize(
    ("cells", "first"),
    [("0 1", None), ("0.0 1.0", None), ("ch0 ch1", None), ("Left R", None), ("A B", None), ("1 2", 1), ("0 1", 0)],
)
def test_each_party_is_heard_alone(read, cells, first):
    rows = "".join(f"call.wav,{cell},{label}\n" for cell, label in zip(cells.split(), "xy", strict=True))
    assert [pitch(each) for each in read("path,channel,label\n" + rows, first_channel=first)] == [300, 700]


@pytest.mark.parametrize("rows", ["call,1\ncall,2", "call,1", "call,2\none,1", "call,agent", "one,1\none,2", "call,-1"])
def test_a_doubtful_channel_is_refused(read, rows):
    with pytest.raises(InputError, match=r"first_channel=1.*data\.columns\.channel=false"):
        read("path,channel\n" + rows)
    assert {each.channel for each in read("path,channel\n" + rows, columns={"channel": False})} == {None}


@pytest.mark.parametrize("rows", ["one,phone\ntwo,web", "one,1\ntwo,1", "call,\none,"])
def test_a_column_that_chooses_no_channel_changes_nothing(read, rows):
    assert [each.channel for each in read("path,channel\n" + rows)] == [None, None]


def test_cuts_under_unknown_headings_are_refused_then_read(read):
    content = "path,début,label,fin\none.wav,0.25,x,0.75\ntwo.wav,0.5,y,2\n"
    with pytest.raises(InputError, match=r"'data\.columns\.start=début' 'data\.columns\.end=fin'"):
        read(content)
    utterances = read(content, columns={"start": "début", "end": "fin"})
    assert [read_utterance(each, MFCC())[1].seconds for each in utterances] == [0.5, 1.5]


@pytest.mark.parametrize(
    "content",
    [
        "path,age,year\none,25,2020\ntwo,31,2021",
        "path,f0_min,f0_max\none,80.5,250\ntwo,120,310.5",
        "path,arousal,valence\none,0.2,0.8\ntwo,0.3,0.9",
        "path,intensity,duration\none,1,2\ntwo,1,1.99",
        "path,jitter,shimmer\none,0.01,0.08\ntwo,0.02,0.11",
        "path,sample_id,onset_strength,tempo\none,1,3.5,120\ntwo,2,4.5,90",
        "path,session,take\none,1,2\ntwo,1,2",
        "path,created,changed\none,1767225600000,1e99\ntwo,1767225700000,1767225900000",
    ],
)
def test_other_numbers_are_not_taken_for_cuts(read, content):
    assert [(each.start, each.end) for each in read(content)] == [(None, None)] * 2


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("take", "take.FLAC"),
        ("take.1", "take.1.wav"),
        ("codes", "codes.npy"),
        ("clips/TAKE.WAV", "Clips/take.wav"),
        ("Clips\\Été", unicodedata.normalize("NFD", "clips/été.mp3")),
        ("C:\\study\\clips\\take", "clips/take.wav"),
        ("clips", "clips.wav"),
    ],
)
def test_a_name_is_found_where_one_file_fits(read, tmp_path, typed, name):
    tree(tmp_path, [name, "take.txt", "clips/take.TextGrid"])
    assert read(f"path\n{typed}\n")[0].path.samefile(tmp_path / name)


@pytest.mark.parametrize("name", ["a/" * 5000 + "a", "a" * 5000, "one.mp3", "on"], ids=range(4))
def test_a_name_that_fits_nothing_is_left_to_the_audit(read, tmp_path, name):
    assert read(f"path\n{name}\n")[0].path == tmp_path / name


def test_a_name_that_fits_two_files_is_refused(read, tmp_path):
    tree(tmp_path, ["one.mp3"])
    with pytest.raises(InputError, match=r"Several files fit the path: row 2 \(one.mp3, one.wav\)"):
        read("path\none\n")
    assert read("path\none.mp3\n")[0].path.name == "one.mp3"


def test_check_says_how_the_table_was_read(read, tmp_path, command):
    read("file,channel,mood,speaker,notes\ncall,1,1,03,x\ncall,2,1.0,3,y\none,1,2,unknown,\n", first_channel=1)
    words = ["data=table", f"data.path={tmp_path / 'table.csv'}", "data.columns.label=mood", "data.first_channel=1"]
    printed = command("check", *words).out
    assert (
        "Columns read: mood as label, file as path, speaker, channel. Other columns, not learned from: notes."
        in printed
    )
    assert "Read as one speaker: '3' = '03'." in printed
    assert "Read as one label: '1' = '1.0'." in printed


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("path,where\none,0:00.5-0:01.5\ntwo,0:01 – 0:02", "where"),
        ("path,where\none,[0.5 - 1.5]\ntwo,1 to 2", "where"),
        ("path,where,duration\none,0.5,1\ntwo,1,1", "where"),
    ],
)
def test_cuts_under_an_unknown_heading_are_refused_until_it_is_named(read, content, named):
    with pytest.raises(InputError, match=f"'data.columns.start={named}'"):
        read(content)
    assert [(each.start, each.end) for each in read(content, columns={"start": named})] == [(0.5, 1.5), (1, 2)]


@pytest.mark.parametrize("content", ["path,a,b\none,500,1500\ntwo,1000,2000", "path,a,length\none,500,900\ntwo,9,800"])
def test_milliseconds_under_unknown_headings_are_refused(read, content):
    with pytest.raises(InputError, match="milliseconds"):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "path,group\none,20-29\ntwo,30-39",
        "path,take,duration\none,1,2\ntwo,2,2",
        "path,pitch_low,pitch_high\none,90,400\ntwo,120,450",
    ],
)
def test_age_groups_takes_and_pitches_are_not_cuts(read, content):
    assert [(each.start, each.end) for each in read(content)] == [(None, None)] * 2


@pytest.mark.parametrize(
    ("headings", "role"), [("debut,duree", "duration"), ("t,len", "duration"), ("sec1,sec2", "end")]
)
def test_the_refusal_names_the_settings_that_read_the_cuts(read, headings, role):
    content, (first, second) = f"path,{headings}\none,0.25,0.75\ntwo,0.5,1.25", headings.split(",")
    with pytest.raises(InputError, match=f"'data.columns.start={first}' 'data.columns.{role}={second}'"):
        read(content)
    assert read(content, columns={"start": first, role: second})[0].end == (0.75 if role == "end" else 1)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_samples_under_unknown_headings_are_refused(read, rate):
    with pytest.raises(InputError, match="starts and ends of cuts"):
        read(f"path,von,bis\none,{rate // 2},{rate}\ntwo,{rate},{2 * rate}")


@pytest.mark.parametrize("headings", ["id,samples\none,1", "sample_rate,samples\none,16000"])
def test_a_file_s_count_of_samples_is_no_cut(read, headings):
    assert [each.end for each in read(f"path,{headings},32000\ntwo,2,31000")] == [None, None]


def test_files_on_many_rows_are_never_taken_whole_though_their_labels_agree(read):
    with pytest.raises(InputError, match="listed again, but differs in 位置"):
        read("path,label,位置,长度\none,x,0.9,0.5\none,x,1.5,0.5\ntwo,y,0.7,0.5\ntwo,y,1.4,0.5")


@pytest.mark.parametrize(
    "content",
    [
        "path,who,start,end\ncall,0,0,1\ncall,1,1,2",
        "path,who,start,end\ncall,A,0,1\ncall,B,0,1",
        "path,who\ncall,left\ncopy,right",
        "path,Kanal\ncall,0\ncopy,1",
    ],
)
def test_channels_under_an_unknown_heading_are_refused_until_it_is_named(read, tmp_path, content):
    soundfile.write(tmp_path / "copy.wav", TONES, 16000)
    heading = content.split()[0].split(",")[1]
    with pytest.raises(InputError, match=f"'data.columns.channel={heading}'"):
        read(content)
    assert [pitch(each) for each in read(content, columns={"channel": heading})] == [300, 700]
    assert {each.channel for each in read(content, columns={"channel": False})} == {None}


@pytest.mark.parametrize("content", ["path,side\none,left\ntwo,right", "path,sex\ncall,0\ncopy,1"])
def test_other_columns_of_two_values_are_no_channels(read, tmp_path, content):
    soundfile.write(tmp_path / "copy.wav", TONES, 16000)
    assert [each.channel for each in read(content)] == [None, None]


def test_no_channel_lies_before_the_first(read):
    with pytest.raises(InputError, match="does not say which channel"):
        read("path,channel\ncall,0\ncall,1", first_channel=1)
