import csv
import json
import shlex
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from emotion.data.corpora import unshared_labels
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import load_manifest
from emotion.errors import InputError
from emotion.experiment import compose, config_errors
from emotion.overrides import quote_text
from tests.data.trees import planned, table_manifest, tree


@pytest.fixture
def listed(tmp_path):
    tree(tmp_path / "EmoDB", [f"{speaker}a01{emotion}a.wav" for speaker in ("03", "08") for emotion in "WNL"])
    tree(tmp_path / "ravdess", [f"03-01-0{emotion}-01-01-01-03.wav" for emotion in "125"])

    def listed(*overrides, ratings=False):
        with config_errors("train", overrides):
            config = compose("train", ["data=[emodb,ravdess]", f"data.path={tmp_path}", *overrides])
        return load_manifest(OmegaConf.to_container(config.data), tmp_path, ratings=ratings)

    return listed


def rows(**labels):
    """A table in which the speakers 0 to 3 of each corpus say each of its labels."""
    cells = [(corpus, speaker, label) for corpus, own in labels.items() for speaker in "0123" for label in own]
    return "path,corpus,speaker,label\n" + "".join(f"{'_'.join(row)},{','.join(row)}\n" for row in cells)


@pytest.fixture
def read(tmp_path):
    return partial(table_manifest, tmp_path)


def test_a_list_keeps_speakers_apart_and_all_labels(listed):
    manifest = listed()
    assert (manifest.name, manifest.speakers) == ("emodb+ravdess", ["emodb/03", "emodb/08", "ravdess/03"])
    assert manifest.labels == ["anger", "boredom", "calm", "neutral"]
    assert "data.shared_speakers=true" in manifest.notes[0]
    (caution,) = unshared_labels(manifest.utterances)
    assert "'boredom' (emodb), 'calm' (ravdess)" in caution
    assert "data.keep=[anger,neutral]" in caution


def test_settings_apply_to_the_whole_or_to_one_corpus(listed, tmp_path):
    manifest = listed("data.merge=[calm:neutral]", "data.drop=boredom", "data.corpora.emodb.drop=anger")
    assert sorted((each.corpus[0], each.label[0]) for each in manifest.utterances) == [
        *zip("eerrr", "nnann", strict=True)
    ]
    elsewhere = tree(tmp_path / "my data (2)", ["16a01Wa.wav"])
    assert listed(f"data.corpora.emodb.path={elsewhere}").speakers == ["emodb/16", "ravdess/03"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data=[emodb,emodb]", "once"),
        ("data=[emodb,emodbb]", "^Could not find 'data/emodbb'[^+]*$"),
        ("data=[emodb,tess]", "has no 'tess'"),
        ("data.corpora.ravdess.keep=boredom", "In the corpus ravdess"),
        ("data.shared_speakers=[emodb,tess]", "'tess', which is no corpus"),
        ("data.shared_speakers=emodb", "only one corpus"),
        ("data.columns=3", "takes only data.columns.ratings"),
    ],
)
def test_refusals(listed, override, message):
    with pytest.raises(InputError, match=message):
        listed(override)


@pytest.fixture
def with_table(listed, tmp_path):
    """A list that holds a table of two corpora with the same speakers, and two ratings."""
    header, *lines = rows(lab="ab", phone="ab").splitlines()
    rated = [f"{header},arousal,valence", *(f"{line},{number},{-number}" for number, line in enumerate(lines))]
    (tmp_path / "calls.csv").write_text("\n".join(rated))
    tree(tmp_path, [line.partition(",")[0] for line in lines])
    return partial(listed, "data=[table]", f"data.corpora.table.path={tmp_path / 'calls.csv'}")


def test_a_list_never_drops_a_corpus_s_word_that_speakers_are_shared(with_table):
    with pytest.raises(InputError, match=r"data.shared_speakers=\[lab,phone\]"):
        with_table("data.corpora.table.shared_speakers=true")
    assert with_table("data.shared_speakers=[lab,phone]").speakers == [f"lab+phone/{name}" for name in "0123"]


def test_a_list_has_just_the_ratings_that_it_names(with_table):
    own = "data.corpora.table.columns.ratings="
    manifest = with_table(f"{own}[arousal,valence]", "data.columns.ratings=valence", ratings=True)
    assert (manifest.ratings, manifest.utterances[3].ratings) == (("valence",), (-3,))
    with pytest.raises(InputError, match=r"corpus table.*no rating 'valence'"):
        with_table(f"{own}arousal", "data.columns.ratings=[arousal,valence]", ratings=True)
    with pytest.raises(InputError, match=r"corpus table.*columns"):
        with_table("data.corpora.table.columns=3", "data.columns.ratings=valence", ratings=True)


def test_a_corpus_without_ratings_is_named(listed):
    with pytest.raises(InputError, match=r"corpus emodb.*needs ratings"):
        listed(ratings=True)


def test_a_sweep_may_hold_lists():
    assert quote_text(["data=tess,[emodb,tess],[tess]"], sweeping=True) == ["data=tess,emodb+tess,tess+"]


def test_one_class_in_two_spellings_is_one_across_corpora_only(read):
    content = rows(a=["angry", "sad", "bored"], b=["anger", "sadness"])
    manifest = read(content, keep=["anger", "sad"])
    assert (manifest.labels, len(manifest.utterances)) == (["anger", "sadness"], 16)
    assert "'angry'" in manifest.notes[-1]
    assert "angry" in read(content, distinct="angry").labels
    with pytest.raises(InputError, match="seem to name one class"):
        read(rows(a=["angry", "anger"], b=["anger"]))


def test_a_corpus_has_one_spelling(read):
    manifest = read("path,corpus,speaker\na,Lab 1,ann\nb,lab-01.,ann\nc,phone,ann")
    assert manifest.speakers == ["lab 1/ann", "phone/ann"]


def test_no_fold_hears_the_speakers_whom_corpora_share(read):
    content = rows(a="xy", b="xy", c="xy")
    assert len(read(content).speakers) == 12
    columns, plan = planned(read(content, shared_speakers=["a", "b"]), "corpora")
    assert len(columns.manifest.speakers) == 8
    assert [set(columns.corpora[np.r_[fold.training, fold.validation]]) for fold in plan.folds] == [{2}, {2}, {0, 1}]
    assert not any(set(columns.speakers[fold.training]) & set(columns.speakers[fold.validation]) for fold in plan.folds)
    with pytest.raises(InputError, match="Use protocol=speakers"):
        planned(read(content, shared_speakers=True), "corpora")


def test_validation_holds_out_a_corpus_that_training_can_spare(read):
    columns, plan = planned(read(rows(a="xyz", b="xyz", c="xyw")), "corpora")
    parts = [
        [set(columns.corpora[part]) for part in (fold.training, fold.validation, fold.test)] for fold in plan.folds
    ]
    assert parts == [[{1}, {2}, {0}], [{0}, {2}, {1}], [{1}, {0}, {2}]]
    used = np.concatenate([np.r_[fold.training, fold.validation, fold.test] for fold in plan.folds])
    assert {columns.manifest.utterances[index].label for index in used} == set("xyz")
    (note,) = plan.notes
    assert "only one corpus has: w" in note


def test_with_two_corpora_validation_holds_out_speakers(read):
    columns, plan = planned(read(rows(a="xy", b="xy")), "corpora")
    assert not plan.shares_speakers
    assert "No training corpus could be spared to test a, b" in plan.notes[0]
    for fold in plan.folds:
        assert [len(set(columns.speakers[part])) for part in (fold.training, fold.validation, fold.test)] == [3, 1, 4]


@pytest.mark.parametrize(
    ("labels", "message"), [({"a": "xy"}, "several corpora"), ({"a": "xy", "b": "xz"}, "two labels")]
)
def test_leaving_a_corpus_out_needs_corpora_that_line_up(read, labels, message):
    with pytest.raises(InputError, match=message):
        planned(read(rows(**labels)), "corpora")


@given(st.lists(st.lists(st.integers(1, 6), min_size=2, max_size=8), min_size=2, max_size=4))
def test_every_speaker_fold_tests_every_corpus(sizes):
    utterances = [
        Utterance(f"{corpus}/{speaker}/{take}", "xy"[take % 2], f"{corpus}/{speaker}", corpus=str(corpus))
        for corpus, own in enumerate(sizes)
        for speaker, size in enumerate(own)
        for take in range(2 * size)
    ]
    columns, plan = planned(Manifest("made up", tuple(utterances)), "speakers")
    assert sorted(np.concatenate([fold.test for fold in plan.folds])) == list(range(len(utterances)))
    assert not plan.shares_speakers
    assert all(set(columns.corpora[fold.test]) == set(range(len(sizes))) for fold in plan.folds)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 7)), max_size=20))
def test_a_name_in_several_corpora_is_never_both_learned_and_tested(tmp_path_factory, pairs):
    cells = [f"{corpus},{'0' * (corpus == 'b')}{name}" for corpus, name in [("a", 0), ("b", 1), *pairs]]
    lines = [f"{row}{label},{cell},{label}" for row, cell in enumerate(cells) for label in "xy"]
    manifest = table_manifest(tmp_path_factory.getbasetemp(), "\n".join(["path,corpus,speaker,label", *lines]))
    names = np.array([int(each.speaker[2:]) for each in manifest.utterances])
    folds = planned(manifest, "speakers")[1].folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(names)))
    assert not any(np.isin(names[fold.test], names[np.r_[fold.training, fold.validation]]).any() for fold in folds)


def test_a_users_config_joins_a_list_and_the_recorded_command_repeats_the_run(command, tmp_path, cache_dir):
    (tmp_path / "own/data").mkdir(parents=True)
    (tmp_path / "own/data/mine.yaml").write_text(
        "defaults: [demo, _self_]\nspeakers: 2\nclips: 1\nseed: 5\ndrop: anger"
    )
    small = ["data.corpora.demo.speakers=2", "data.corpora.demo.clips=1", "frontend=mfcc", "augment=none"]
    words = ["data=[demo,mine]", "protocol=corpora", *small, f"cache_dir={cache_dir}", "--config-dir", "own"]
    command("train", *words, "hydra.run.dir=first")
    recorded = shlex.split(json.loads((tmp_path / "first/settings.json").read_text())["command"])
    assert "data=[demo,mine]" in recorded
    command(*recorded[1:], "hydra.run.dir=second")
    first, second = (
        [*csv.DictReader((tmp_path / run / "predictions.csv").read_text().splitlines())] for run in ("first", "second")
    )
    assert first == second
    assert {row["speaker"].split("/")[0] for row in first} == {"demo", "mine"}
    assert len(first) == 12
