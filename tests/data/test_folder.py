import shutil

import pytest

from emotion.data.sources import load_manifest
from emotion.errors import InputError
from tests.data.trees import tree


def read(root, **settings):
    utterances = load_manifest({"kind": "folder", "path": str(root), **settings}, root).utterances
    return [(utterance.label, utterance.speaker, utterance.split) for utterance in utterances]


@pytest.mark.parametrize(
    ("names", "layout", "expected"),
    [
        (["03/Anger/1.wav", "3/anger /1.MP3"], None, [("anger", "3", None), ("anger", "3", None)]),
        (["jazz/1.ogg", "jazz/._1.ogg", "jazz/1.npy", "notes.txt"], None, [("jazz", None, None)]),
        (["up/1.npy"], None, [("up", None, None)]),
        (["1.wav"], None, [(None, None, None)]),
        (["export/wav/a/sad/1.wav", "__MACOSX/export/1.wav"], None, [("sad", "a", None)]),
        (["Test/sad/1.wav", "Train/sad/1.wav"], None, [("sad", None, "test"), ("sad", None, "train")]),
        (["eval/sad/1.wav", "train/sad/1.wav"], None, [("sad", None, "test"), ("sad", None, "train")]),
        (["hold-out/x/1.wav", "training_set/x/1.wav"], None, [("x", None, "test"), ("x", None, "train")]),
        (["eval/x/1.wav", "test/x/1.wav"], None, [("x", None, "validation"), ("x", None, "test")]),
        (["ann/x/1.wav", "val/x/1.wav"], "speaker/label", [("x", "ann", None), ("x", "val", None)]),
        (["joy/x/1.wav", "tom/y/1.wav"], None, [("x", "joy", None), ("y", "tom", None)]),
        (["joy/x/1.wav", "sad/y/1.wav"], "speaker/label", [("x", "joy", None), ("y", "sad", None)]),
        (["dev/a/sad/1.wav"], None, [("sad", "a", "validation")]),
        (["sad/a/1.wav", "sad/b/monday/1.wav"], "label/speaker", [("sad", "a", None), ("sad", "b", None)]),
        (["monday/a/1.wav"], "_/speaker", [(None, "a", None)]),
        (["1.wav", "a/2.wav"], "none", [(None, None, None)] * 2),
    ],
)
def test_layouts(tmp_path, names, layout, expected):
    assert read(tree(tmp_path, names), layout=layout) == expected


@pytest.mark.parametrize(
    ("names", "sequences", "expected"),
    [(["1.wav", "1.npy"], True, "1.npy"), (["1.wav", "1.npy"], False, "1.wav"), (["1.wav"], True, "1.wav")],
)
def test_sequences_beside_recordings_are_listed_on_request(tmp_path, names, sequences, expected):
    manifest = load_manifest({"kind": "folder", "path": tree(tmp_path, names)}, tmp_path, sequences=sequences)
    assert [utterance.path.name for utterance in manifest.utterances] == [expected]


def test_a_copy_inside_itself_is_left_out(tmp_path):
    root = tree(tmp_path / "root", ["a/sad/1.wav", "b/calm/1.wav"])
    shutil.copytree(root, tmp_path / "copy").rename(root / "copy")
    assert read(root) == [("sad", "a", None), ("calm", "b", None)]


@pytest.mark.parametrize(
    ("names", "layout", "message"),
    [
        (["notes.txt"], None, "no recordings"),
        (["sad/1.wav", "a/sad/1.wav"], None, "different depths: a/sad/1.wav, sad/1.wav"),
        (["x/a/sad/1.wav", "y/a/sad/1.wav"], None, r"too deep.*data\.layout"),
        (["train/sad/1.wav", "unseen/sad/1.wav"], None, r"because of train.*data\.layout"),
        (["my_train/sad/1.wav", "my_test/sad/1.wav"], None, r"be a split.*data\.layout"),
        (["fold1/sad/1.wav", "fold2/sad/1.wav"], None, r"be a split.*data\.layout"),
        (["sad/1.wav"], "label/speaker", "not in folders label/speaker/: sad/1.wav"),
        (["Angry/ann/1.wav", "Sad/bob/1.wav"], None, "layout=label/speaker, or data.layout=label/_ "),
        (["x/train/ang/1/1.wav", "x/test/neu/2/1.wav"], None, "layout=_/split/label/speaker,"),
        (["sad/1.wav"], "split", "train, validation or test"),
        (["sad/1.wav"], "emotion", r"data\.layout joins"),
    ],
)
def test_unclear_layouts_are_refused(tmp_path, names, layout, message):
    with pytest.raises(InputError, match=message):
        read(tree(tmp_path, names), layout=layout)


@pytest.mark.parametrize(("path", "name"), [(2024, "2024"), ("~/study", "study"), ("~study", "~study")])
def test_paths_become_absolute(tmp_path, monkeypatch, path, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tree(tmp_path, [f"{name}/sad/1.wav"]))
    manifest = load_manifest({"kind": "folder", "path": path}, tmp_path)
    assert (manifest.name, manifest.utterances[0].path) == (name, tmp_path / name / "sad/1.wav")


@pytest.mark.parametrize(
    ("kind", "path", "message"),
    [
        ("folder", "a.csv", "data=table"),
        ("table", ".", "data=folder"),
        ("folder", "absent", "does not exist"),
        ("folder", ["a", "b"], "cannot take"),
    ],
)
def test_the_wrong_sort_of_path(tmp_path, monkeypatch, kind, path, message):
    monkeypatch.chdir(tree(tmp_path, ["a.csv"]))
    with pytest.raises(InputError, match=message):
        load_manifest({"kind": kind, "path": path}, tmp_path)


def test_every_file_is_used_or_counted(tmp_path):
    used = ["a/1.wav", "a/2.3ga", "a/3.BWF", "b/4.mts"]
    tree(tmp_path, [*used, "a/5", "b/6", "b/7.xyz", "b/Thumbs.db", "b/.hidden"])
    manifest = load_manifest({"kind": "folder", "path": str(tmp_path)}, tmp_path)
    assert [utterance.path for utterance in manifest.utterances] == [tmp_path / name for name in used]
    assert "2 with no suffix, 1 .xyz." in manifest.notes[0]


def test_a_folder_of_unknown_suffixes_says_what_it_holds(tmp_path):
    tree(tmp_path, ["a/1", "a/2"])
    with pytest.raises(InputError, match="2 with no suffix"):
        read(tmp_path)
