"""Protocols: which utterances are tested in each fold, and which are left to learn from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emotion.data.manifest import Manifest
from emotion.errors import require
from emotion.registry import Registry

MOST_SPEAKERS_LEFT_OUT_SINGLY = 10
SPEAKER_GROUPS = 5
FEWEST_SPEAKERS_TO_VALIDATE_BY = 3
#: A temperature is unsteady on fewer held-out utterances, so a smaller fold offers further validation sets.
ENOUGH_FOR_CALIBRATION = 200


@dataclass(frozen=True)
class Fold:
    """Three disjoint sets of indices into a manifest. No audio occurs in two of them."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    #: Other divisions of the same training and validation utterances, each with a validation set of its own.
    rotations: tuple["Fold", ...] = ()


@dataclass(frozen=True)
class Plan:
    folds: list[Fold]
    description: str
    shares_speakers: bool
    notes: list[str]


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


def plan_folds(columns: Columns, protocol: Mapping[str, Any]) -> Plan:
    settings = dict(protocol)
    share = settings.pop("validation_share")
    require(isinstance(share, float) and 0 < share < 1, "protocol.validation_share must lie between 0 and 1.")
    tests = PROTOCOLS.build(settings, columns=columns)
    folds = []
    for number, test in enumerate(tests.masks):
        rest = _unheard(columns, test)
        require(rest.any(), "Nothing is left to train on: all the audio is also among the test utterances.")
        validations = _validations(columns, rest, share, np.random.default_rng([columns.seed, number]))
        if tests.given_validation is not None:
            validations = iter([rest & tests.given_validation])
        divisions: list[Fold] = []
        for validation in validations:
            training = rest & _unheard(columns, validation)
            divisions.append(Fold(np.flatnonzero(training), np.flatnonzero(validation), np.flatnonzero(test)))
            if sum(len(division.validation) for division in divisions) >= ENOUGH_FOR_CALIBRATION:
                break
        require(len(divisions[0].training), "Nothing is left to train on once the validation utterances are set aside.")
        folds.append(replace(divisions[0], rotations=tuple(divisions[1:])))
    return Plan(
        folds,
        tests.description,
        shares_speakers=any(_overlap(columns, np.r_[fold.training, fold.validation], fold.test) for fold in folds),
        notes=_notes(columns, folds),
    )


@PROTOCOLS.register("speakers")
def by_speaker(columns: Columns) -> Tests:
    manifest = columns.manifest
    count = len(manifest.speakers)
    require(
        count > 1,
        f"The data name {'only one speaker' if count else 'no speakers'}, so no unheard speaker can be tested. Name "
        "them in a table's `speaker` column (data.columns.speaker=NAME if it is called otherwise) or by a folder laid "
        "out as <speaker>/<label>/. Or ask for protocol=kfold, which lets a speaker be in both training and test and "
        "so scores too well.",
    )
    names = np.array([utterance.speaker for utterance in manifest.utterances])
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

    require(repeats >= 1, "protocol.repeats must be at least 1.")
    require(0 < test_share < 1, "protocol.test_share must lie between 0 and 1.")
    counts = np.bincount(_distinct_labels(columns))
    require(
        1 not in counts and counts.sum() * min(test_share, 1 - test_share) >= len(counts),
        "protocol=holdout needs enough utterances to put every class on both sides of a split.",
    )
    splitter = StratifiedShuffleSplit(repeats, test_size=test_share, random_state=columns.seed)
    description = f"{repeats} random {100 * (1 - test_share):.0f}/{100 * test_share:.0f} splits"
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
    return columns.labels[np.unique(columns.audio, return_index=True)[1]]


def _split_distinct_audio(columns: Columns, splitter: Any) -> list[np.ndarray]:
    labels = _distinct_labels(columns)
    return [np.isin(columns.audio, test) for _, test in splitter.split(labels, labels)]


def _unheard(columns: Columns, mask: np.ndarray) -> np.ndarray:
    """The utterances whose audio is nowhere under the mask."""
    return ~np.isin(columns.audio, columns.audio[mask])


def _validations(columns: Columns, rest: np.ndarray, share: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Disjoint shares of the speakers or, with too few, one share of each class. Training always keeps every class."""
    unused = random.permutation(np.unique(columns.speakers[rest])).tolist()
    speakers, size = len(unused), max(1, round(share * len(unused)))
    counts = np.zeros((columns.speakers.max() + 1, columns.labels.max() + 1), int)
    np.add.at(counts, (columns.speakers[rest], columns.labels[rest]), 1)
    while speakers >= FEWEST_SPEAKERS_TO_VALIDATE_BY and (chosen := _spare_speakers(unused, counts, size)):
        yield rest & np.isin(columns.speakers, chosen)
        unused = np.array(unused)[~np.isin(unused, chosen)].tolist()
    if len(unused) == speakers:
        chosen = []
        for label in np.unique(columns.labels[rest]):
            audio = np.unique(columns.audio[rest & (columns.labels == label)])
            chosen.extend(random.permutation(audio)[: min(len(audio) - 1, max(1, round(share * len(audio))))])
        yield rest & np.isin(columns.audio, chosen)


def _spare_speakers(candidates: Sequence[int], counts: np.ndarray, most: int) -> list[int]:
    """The first candidates without whom no class is lost. `counts` is [speakers, classes]."""
    chosen: list[int] = []
    left = counts.sum(0)
    for speaker in candidates:
        if len(chosen) < most and (left > counts[speaker])[left > 0].all():
            chosen.append(speaker)
            left -= counts[speaker]
    return chosen


def _overlap(columns: Columns, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a speaker is in both. Unknown speakers count as one, since nothing keeps them apart."""
    return bool(np.isin(columns.speakers[second], columns.speakers[first]).any())


def _notes(columns: Columns, folds: Sequence[Fold]) -> list[str]:
    notes = []
    if not columns.manifest.speakers:
        notes.append("The data name no speakers, so nothing keeps a voice out of both training and test.")
    if any(not len(fold.validation) for fold in folds):
        notes.append("Too few utterances to set any aside for validation, so probabilities are not calibrated.")
    elif any(_overlap(columns, fold.training, fold.validation) for fold in folds):
        notes.append("Validation, and so calibration, used held-out utterances, not held-out speakers.")
    return notes
