import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.manifest import Manifest, Utterance
from emotion.data.overlaps import Overlaps
from emotion.data.protocols import Columns
from emotion.data.reading import Clip
from emotion.data.splits import plan_folds
from emotion.data.voice import Voice, speak
from emotion.errors import InputError
from tests.data.copying import RATE, WHOLE_COPIES


def touching(overlaps):
    return np.array([overlaps.touching(mask) for mask in np.eye(len(overlaps.groups), dtype=bool)])


def plan(utterances, kind, clips=None, seed=0, **settings):
    digests = [str(index) for index in range(len(utterances))]
    columns = Columns.of(
        Manifest("made up", tuple(utterances)), digests, seed, clips and Overlaps.of(utterances, clips)
    )
    return plan_folds(columns, {"kind": kind, "validation_share": 0.2, **settings})


def across_sides(planned):
    """Every pair of utterances that some division puts on two sides."""
    for fold in planned.folds:
        for each in (fold, *fold.rotations):
            assert len(each.training)
            for first, second in itertools.combinations((each.training, each.validation, each.test), 2):
                yield from itertools.product(first, second)


def overlap(first, second):
    return first.path == second.path and min(first.end, second.end) - max(first.start, second.start) > 1e-6


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 40), st.integers(1, 20)), min_size=1, max_size=12))
def test_cuts_overlap_exactly_where_their_times_do(rows):
    cuts = [Utterance(Path(name), start=0.03 * start, end=0.03 * start + 0.03 * size) for name, start, size in rows]
    overlaps = Overlaps.of(cuts, [Clip(cut.end - cut.start, str(index)) for index, cut in enumerate(cuts)])
    assert touching(overlaps).tolist() == [[overlap(first, second) for second in cuts] for first in cuts]


def test_a_whole_file_overlaps_its_cuts_under_any_path_but_channels_are_apart(tmp_path):
    (tmp_path / "link.wav").symlink_to(tmp_path / "a.wav")
    rows = [
        Utterance(tmp_path / "a.wav"),
        Utterance(tmp_path / "link.wav", start=4, end=5, channel=1),
        *(Utterance(tmp_path / "b.wav", start=0, end=5, channel=channel) for channel in (0, 1)),
    ]
    clips = [Clip(seconds, str(index)) for index, seconds in enumerate([5, 1, 5, 5])]
    assert Overlaps.of(rows, clips).groups.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("step", [0.5, 1.0, 2.0])
def test_windows_saved_as_files_overlap_unless_they_only_touch(step):
    recording, starts = speak(Voice(), 12), np.arange(0, 10, step)
    clips = [Clip.of(recording[round(start * RATE) :][: 2 * RATE], RATE) for start in starts]
    overlaps = Overlaps.of([Utterance(Path(str(start))) for start in starts], clips)
    np.testing.assert_array_equal(touching(overlaps), abs(starts - starts[:, None]) < 2)


def windows(recordings):
    return [
        Utterance(Path(f"{file}.wav"), f"label{(file + start // 3) % 2}", f"s{start // 5}", start=start, end=start + 3)
        for file in range(recordings)
        for start in range(25)
    ]


@pytest.mark.parametrize(("kind", "recordings"), [("speakers", 1), ("kfold", 10), ("holdout", 4)])
def test_sliding_windows_never_lie_on_two_sides(kind, recordings):
    cuts = windows(recordings)
    planned = plan(cuts, kind)
    assert all(len(fold.validation) for fold in planned.folds)
    assert not any(overlap(cuts[first], cuts[second]) for first, second in set(across_sides(planned)))


@pytest.mark.parametrize("kind", ["kfold", "holdout"])
def test_one_chain_of_windows_cannot_be_split_at_random(kind):
    with pytest.raises(InputError, match="overlapping cuts stay together, so these 25 utterances count as 1"):
        plan(windows(1), kind)


@pytest.fixture(scope="module")
def copied():
    """The clips of 30 takes, and then of a copy of each."""
    takes = [speak(Voice(), 1.2, seed) for seed in range(30)]
    copies = [copy(take) for take, copy in zip(takes, itertools.cycle(WHOLE_COPIES.values()))]
    return [Clip.of(samples, RATE) for samples in takes + copies]


@pytest.mark.parametrize("kind", ["speakers", "kfold", "holdout", "given"])
@pytest.mark.parametrize("seed", range(3))
def test_copies_under_any_names_never_lie_on_two_sides(copied, kind, seed):
    random = np.random.default_rng(seed)
    rows = [
        Utterance(
            Path(str(row)), f"label{row % 2}", f"s{random.integers(6)}", random.choice(["train", "test", "validation"])
        )
        for row in range(60)
    ]
    assert not any(abs(first - second) == 30 for first, second in across_sides(plan(rows, kind, copied, seed)))


def test_a_name_whose_audio_is_copied_from_another_is_the_same_voice(copied):
    names = ["ann", "bob", "cy"] * 10 + ["alias"] * 4
    rows = [Utterance(Path(str(row)), f"label{row % 2}", name) for row, name in enumerate(names)]
    planned = plan(rows, "speakers", copied[:30] + copied[30:42:3])
    assert [{names[row] for row in fold.test} for fold in planned.folds] == [{"ann", "alias"}, {"bob"}, {"cy"}]
    assert "'alias' and 'ann'" in planned.notes[0]


def test_a_second_speaker_made_of_copies_leaves_nothing_to_train_on(copied):
    rows = [Utterance(Path(str(row)), f"label{row % 2}", f"s{row // 30}") for row in range(60)]
    with pytest.raises(InputError, match="all the other audio is a copy"):
        plan(rows, "speakers", copied)


@pytest.mark.parametrize(("second", "joined"), [({}, True), ({"start": 0}, True), ({"start": 0.1, "end": 1.2}, False)])
def test_a_file_listed_under_two_names_joins_them_unless_it_is_another_turn(copied, second, joined):
    rows = [Utterance(Path(str(row)), "label", f"emodb/{row % 3}") for row in range(9)]
    rows += [Utterance(Path(str(row)), "label", "table/p0", **second) for row in (0, 3)]
    overlaps = Overlaps.of(rows, [*copied[:9], copied[0], copied[3]])
    names = Columns.of(Manifest("both", tuple(rows)), [], 0, overlaps).voices
    assert (names[0] == names[-1], len(set(names))) == (joined, 4 - joined)
