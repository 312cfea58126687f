from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.labels import relabel
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import load_manifest
from emotion.errors import InputError
from tests.data.trees import tree


def spoken_by(names, **settings):
    return relabel(Manifest("test", tuple(Utterance(Path("a.wav"), "sad", name) for name in names)), **settings)


@pytest.mark.parametrize(
    "names",
    [
        ["3", "03", "3.0", "3.00", "3,0", "003", "'03", "#3", "３"],
        ["p3", "P03", "P-3", "p_03", "P 3", "P.3"],
        ["1001", "1,001", "1,001.00", "1.001E+03"],
        ["0", "00", "0.0"],
        ["3", "(3)", "[03]", '="03"', "٠٣", "০৩", "3?"],
        ["p3", "P3.0", "P‑3", "P−3"],
        ["1e+05", "100000"],
        ["o'brien", "O’Brien", "O`Brien"],
        ["strauß", "STRAUSS"],
        ["s1-2", "S01_02", "s 1/2"],
        ["ann lee", "Ann_Lee", "ann-lee", "Ann Lee."],
    ],
)
def test_one_speaker_in_many_spellings(names):
    manifest = spoken_by(names)
    assert manifest.speakers == [names[0]]
    (note,) = manifest.notes
    assert f"'{names[1].lower()}'" in note


@pytest.mark.parametrize(
    "names",
    ["1-11 11-1 111", "1.1 1.10 1.01 11", "3 30 p3 f3 3f -3 3.5", "10 100 1.0 0", "रमा राम रीमा", "anon1 anon2 a a+"],
)
def test_different_speakers_stay_apart(names):
    manifest = spoken_by(names.split())
    assert (manifest.speakers, manifest.notes) == (sorted(names.split()), ())


@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from(["{}", "{:03}", "{}.0", "{:.2f}"])), min_size=1))
def test_there_are_as_many_speakers_as_numbers(typed):
    manifest = spoken_by([form.format(number) for number, form in typed])
    pairs = {(number, each.speaker) for (number, _), each in zip(typed, manifest.utterances, strict=True)}
    assert len(pairs) == len(manifest.speakers) == len({number for number, _ in typed})


@pytest.mark.parametrize(
    "name", ["Unknown", "NA", "n/a", "<NA>", "NaN", "None", "?", "--", "-1", "UNK", "unknown_2", "Speaker (unknown)"]
)
def test_a_placeholder_is_no_speaker(name):
    manifest = spoken_by([name, "nadia"])
    assert [each.speaker for each in manifest.utterances] == [None, "nadia"]
    assert manifest.notes == (f"Read as an unknown speaker: '{name.lower()}'.",)


@pytest.mark.parametrize(
    "name", ["Unknown male", "unknown_F", "Unknown Speaker A", "unkown", "caller unknown", "(blank)"]
)
def test_a_described_stranger_is_no_speaker(name):
    others = ["anonymous 1", "male", "nathan", "spk3 unknown"]
    assert spoken_by([name, *others]).speakers == others


@pytest.mark.parametrize(
    "pair", ["Lee, Ann|Ann Lee", "Søren|Soren", "Müller|Mueller", "Speaker 3|03", "spk3|speaker_3", "Actor_01|1"]
)
def test_two_ways_to_write_one_name_stop_the_run(pair):
    names = pair.split("|") * 6
    with pytest.raises(InputError, match="may be one person"):
        spoken_by(names)
    assert len(spoken_by(names, distinct=names[0]).speakers) == 2


def test_roles_and_codes_tell_people_apart():
    assert len(spoken_by(["actor 1", "participant 1", "a b", "b a", "speaker"] * 6).speakers) == 5


def test_distinct_names_stand_as_they_are():
    assert spoken_by(["Na", "3", "03"], distinct=["na", "03"]).speakers == ["03", "3", "na"]


@pytest.mark.parametrize("names", [["malgorzata"] + ["małgorzata"] * 6, ["Zoë", "Zoe"] * 6, ["ann lee", "AnnLee"] * 6])
def test_a_likely_slip_stops_the_run(names):
    with pytest.raises(InputError, match=r"may be one person.*data\.distinct"):
        spoken_by(names)
    assert len(spoken_by(names, distinct=names[0]).speakers) == 2


def test_the_next_in_a_series_is_no_slip():
    assert (
        len(spoken_by(["speaker 10", "speaker a", "ses01f"] * 6 + ["speaker 11", "speaker b", "ses01m"]).speakers) == 6
    )


def test_folders_name_speakers_as_tables_do(tmp_path):
    tree(tmp_path, ["P03/sad/1.wav", "p-3/sad/2.wav", "unknown/sad/3.wav"])
    manifest = load_manifest({"kind": "folder", "path": tmp_path}, tmp_path)
    assert [each.speaker for each in manifest.utterances] == ["p-3", "p-3", None]
