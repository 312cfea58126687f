"""Protocols: which utterances are tested in each fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from emotion.data.manifest import Manifest
from emotion.errors import require, require_range
from emotion.registry import Registry

MOST_SPEAKERS_LEFT_OUT_SINGLY = 10
SPEAKER_GROUPS = 5
MOST_REPEATS = 1000


@dataclass(frozen=True)
class Columns:
    """A manifest as arrays, with each distinct label, speaker and audio numbered."""

    manifest: Manifest
    labels: np.ndarray
    speakers: np.ndarray
    audio: np.ndarray
    seed: int

    @classmethod
    def of(cls, manifest: Manifest, digests: Sequence[str], seed: int) -> "Columns":
        def numbered(values: Iterable[str | None]) -> np.ndarray:
            return np.unique([value or "" for value in values], return_inverse=True)[1]

        labels = numbered(utterance.label for utterance in manifest.utterances)
        speakers = numbered(utterance.speaker for utterance in manifest.utterances)
        return cls(manifest, labels, speakers, numbered(digests), seed)


@dataclass(frozen=True)
class Tests:
    """A protocol's answer: a mask of the test utterances for each fold."""

    masks: list[np.ndarray]
    description: str
    given_validation: np.ndarray | None = None


PROTOCOLS: Registry[Tests] = Registry("protocol", "emotion.data")


@PROTOCOLS.register("speakers")
def by_speaker(columns: Columns) -> Tests:
    manifest = columns.manifest
    count = len(manifest.speakers)
    require(
        count > 1,
        f"The data name {'only one speaker' if count else 'no speakers'}, so no unheard speaker can be tested. "
        f"{manifest.advice} Or ask for protocol=kfold, which lets a speaker be in both training and test and so "
        "scores too well.",
    )
    unnamed = sum(utterance.speaker is None for utterance in manifest.utterances)
    require(not unnamed, f"protocol=speakers needs the speaker of every utterance, and {unnamed:,} have none.")
    names = np.array([utterance.speaker for utterance in manifest.utterances])
    # Published folds serve a part of their corpus too, as long as they still divide its speakers.
    published = [mask for fold in manifest.speaker_folds if (mask := np.isin(names, fold)).any()]
    if len(published) > 1 and np.any(published, axis=0).all():
        return Tests(published, f"{len(published)} published speaker folds")
    if count <= MOST_SPEAKERS_LEFT_OUT_SINGLY:
        return Tests([columns.speakers == speaker for speaker in range(count)], f"{count} folds, one speaker left out")
    from sklearn.model_selection import GroupKFold

    splits = GroupKFold(SPEAKER_GROUPS).split(names, groups=columns.speakers)
    masks = [np.isin(np.arange(len(names)), test) for _, test in splits]
    return Tests(masks, f"{SPEAKER_GROUPS} folds, a group of speakers left out")


@PROTOCOLS.register("kfold")
def stratified_folds(columns: Columns, folds: int = 10) -> Tests:
    from sklearn.model_selection import StratifiedKFold

    require(folds >= 2, "protocol.folds must be at least 2.")
    largest = np.bincount(_distinct_labels(columns)).max()
    require(folds <= largest, f"protocol.folds is {folds}, but no class has more than {largest} distinct utterances.")
    splitter = StratifiedKFold(folds, shuffle=True, random_state=columns.seed)
    return Tests(_split_distinct_audio(columns, splitter), f"{folds} stratified folds")


@PROTOCOLS.register("holdout")
def random_splits(columns: Columns, repeats: int = 20, test_share: float = 0.3) -> Tests:
    from sklearn.model_selection import StratifiedShuffleSplit

    require_range("protocol.repeats", repeats, 1, MOST_REPEATS)
    require(0 < test_share < 1, "protocol.test_share must lie between 0 and 1.")
    counts = np.bincount(_distinct_labels(columns))
    require(
        1 not in counts and counts.sum() * min(test_share, 1 - test_share) >= len(counts),
        "protocol=holdout needs enough utterances to put every class on both sides of a split.",
    )
    splitter = StratifiedShuffleSplit(repeats, test_size=test_share, random_state=columns.seed)
    description = f"{repeats} random {100 * (1 - test_share):.0f}/{100 * test_share:.0f} split{'s' * (repeats > 1)}"
    return Tests(_split_distinct_audio(columns, splitter), description)


@PROTOCOLS.register("given")
def given_split(columns: Columns) -> Tests:
    splits = np.array([utterance.split or "" for utterance in columns.manifest.utterances])
    require(
        "train" in splits and "test" in splits,
        "protocol=given needs a table whose `split` column holds both `train` and `test`.",
    )
    return Tests([splits == "test"], "the given split", splits == "validation" if "validation" in splits else None)


def _distinct_labels(columns: Columns) -> np.ndarray:
    """The label of each distinct audio."""
    return columns.labels[np.unique(columns.audio, return_index=True)[1]]


def _split_distinct_audio(columns: Columns, splitter: Any) -> list[np.ndarray]:
    labels = _distinct_labels(columns)
    return [np.isin(columns.audio, test) for _, test in splitter.split(labels, labels)]
