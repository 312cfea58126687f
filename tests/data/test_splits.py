from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.manifest import Manifest, Utterance
from emotion.data.protocols import Columns
from emotion.data.splits import plan_folds
from emotion.errors import InputError


def corpus(speakers, labels=3, takes=4, **fields):
    utterances = [
        Utterance(Path(f"{speaker}-{label}-{take}"), f"label{label}", f"{speaker:02}" if speakers else None)
        for speaker in range(max(speakers, 1))
        for label in range(labels)
        for take in range(takes)
    ]
    return Manifest("made up", tuple(utterances), **fields)


def plan(manifest, kind="speakers", digests=None, seed=0, **settings):
    digests = digests or [str(utterance.path) for utterance in manifest.utterances]
    return plan_folds(Columns.of(manifest, digests, seed), {"kind": kind, "validation_share": 0.2, **settings})


def speakers_of(manifest, indices):
    return {manifest.utterances[index].speaker for index in indices}


@pytest.mark.parametrize(("speakers", "folds"), [(4, 4), (10, 10), (11, 5), (40, 5)])
def test_training_validation_and_test_speakers_are_apart(speakers, folds):
    manifest = corpus(speakers)
    planned = plan(manifest)
    assert len(planned.folds) == folds
    assert not planned.shares_speakers
    assert not planned.notes
    assert sorted(np.concatenate([fold.test for fold in planned.folds])) == list(range(len(manifest.utterances)))
    for fold in planned.folds:
        sides = [speakers_of(manifest, side) for side in (fold.training, fold.validation, fold.test)]
        assert all(sides)
        assert sum(map(len, sides)) == len(set.union(*sides)) == speakers


def test_published_folds_are_used_only_where_they_cover_the_speakers():
    published = (("00", "03"), ("01", "02"), ("77",))
    manifest = corpus(4, speaker_folds=published)
    assert [speakers_of(manifest, fold.test) for fold in plan(manifest).folds] == [{"00", "03"}, {"01", "02"}]
    assert len(plan(corpus(5, speaker_folds=published)).folds) == 5
    assert len(plan(corpus(3, speaker_folds=(("00", "01", "02"), ("77",)))).folds) == 3


def test_small_folds_hold_out_further_speakers_for_calibration():
    manifest = corpus(5)
    for fold in plan(manifest).folds:
        divisions = [fold, *fold.rotations]
        assert sorted(np.concatenate([each.validation for each in divisions])) == sorted({*range(60)} - {*fold.test})
        for each in divisions:
            assert not speakers_of(manifest, each.training) & speakers_of(manifest, [*each.validation, *fold.test])
    assert not any(fold.rotations for fold in plan(corpus(5, takes=70)).folds)


def test_few_speakers_validate_on_utterances_and_say_so():
    planned = plan(corpus(2))
    assert all(len(fold.validation) == 3 for fold in planned.folds)
    assert "held-out utterances" in planned.notes[0]


def test_validation_never_takes_a_class_from_training():
    manifest = corpus(5)
    manifest = Manifest("rare", (*manifest.utterances, Utterance(Path("rare"), "rare", "00")))
    for seed in range(10):
        for fold in plan(manifest, seed=seed).folds[1:]:
            assert len(manifest.utterances) - 1 in fold.training


@pytest.mark.parametrize("speakers", [0, 1])
def test_too_few_speakers_are_refused_with_both_ways_out(speakers):
    with pytest.raises(InputError, match=r"`speaker` column.*protocol=kfold"):
        plan(corpus(speakers))


def with_unnamed(manifest, **fields):
    strays = (Utterance(Path(f"stray{take}"), f"label{take % 3}", **fields) for take in range(9))
    return replace(manifest, utterances=(*manifest.utterances, *strays))


@pytest.mark.parametrize("speakers", [2, 5, 12])
def test_unnamed_voices_are_on_no_side_where_speakers_are_kept_apart(speakers):
    manifest = with_unnamed(corpus(speakers))
    planned = plan(manifest)
    assert planned.description == plan(corpus(speakers)).description
    assert not planned.shares_speakers
    assert "No speaker is named for 9 " in planned.notes[0]
    for fold in planned.folds:
        for each in (fold, *fold.rotations):
            assert sorted([*each.training, *each.validation, *each.test]) == list(range(12 * speakers))


def test_the_unnamed_are_not_a_second_speaker():
    with pytest.raises(InputError, match="only one speaker"):
        plan(with_unnamed(corpus(1)))


@pytest.mark.parametrize("side", ["train", "test"])
def test_a_given_split_with_unnamed_voices_does_not_claim_unheard_speakers(side):
    named = [replace(each, split="test" if each.speaker == "00" else "train") for each in corpus(5).utterances]
    manifest = Manifest("given", tuple(named))
    assert not plan(manifest, "given").shares_speakers
    mixed = with_unnamed(manifest, split=side)
    planned = plan(mixed, "given")
    assert planned.shares_speakers
    assert None not in speakers_of(mixed, planned.folds[0].validation)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("holdout", "repeats", 10**9),
        ("holdout", "test_share", 1),
        ("kfold", "folds", 1),
        ("kfold", "folds", 13),
        ("speakers", "validation_share", 0),
    ],
)
def test_settings_out_of_range_are_refused(kind, name, value):
    with pytest.raises(InputError, match=rf"protocol\.{name}"):
        plan(corpus(3), kind, **{name: value})


def test_kfold_is_stratified_and_owns_up_to_sharing_speakers():
    manifest = corpus(5)
    planned = plan(manifest, "kfold")
    assert planned.shares_speakers
    for fold in planned.folds:
        assert sorted(manifest.utterances[index].label[-1] for index in fold.test) == list("001122")


def test_holdout_repeats_different_splits():
    folds = plan(corpus(5), "holdout").folds
    assert {len(fold.test) for fold in folds} == {18}
    assert len({tuple(fold.test) for fold in folds}) == 20


def test_given_follows_the_split_column():
    splits = ["train", "train", "validation", "test"] * 2
    utterances = [Utterance(Path(str(row)), f"label{row // 4}", split, split) for row, split in enumerate(splits)]
    planned = plan(Manifest("given", tuple(utterances)), "given")
    (fold,) = planned.folds
    assert [side.tolist() for side in (fold.training, fold.validation, fold.test)] == [[0, 1, 4, 5], [2, 6], [3, 7]]
    assert not planned.shares_speakers
    with pytest.raises(InputError, match="`split` column"):
        plan(corpus(3), "given")


@given(st.sampled_from(["speakers", "kfold", "holdout"]), st.integers(2, 14), st.integers(0, 2**32 - 1))
def test_identical_audio_is_never_on_two_sides(kind, speakers, seed):
    manifest = corpus(speakers, takes=20)
    count = len(manifest.utterances)
    digests = np.random.default_rng(seed).integers(count, size=count).astype(str)
    for fold in plan(manifest, kind, digests.tolist(), seed).folds:
        sides = [set(digests[side]) for side in (fold.training, fold.validation, fold.test)]
        assert sum(map(len, sides)) == len(set.union(*sides))
