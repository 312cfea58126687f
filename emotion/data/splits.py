"""Divides what a protocol leaves untested in each fold between training and validation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emotion.data.protocols import PROTOCOLS, Columns
from emotion.errors import require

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


def plan_folds(columns: Columns, protocol: Mapping[str, Any]) -> Plan:
    settings = dict(protocol)
    share = settings.pop("validation_share", None)
    require(isinstance(share, float) and 0 < share < 1, "protocol.validation_share must lie between 0 and 1.")
    tests = PROTOCOLS.build(settings, columns=columns)
    folds = []
    for number, test in enumerate(tests.masks):
        rest = _unheard(columns, test)
        require(rest.any(), "Nothing is left to train on: all the audio is also among the test utterances.")
        if tests.given_validation is None:
            validations = _validations(columns, rest, share, np.random.default_rng([columns.seed, number]))
        else:
            validations = iter([rest & tests.given_validation])
        folds.append(_fold(columns, test, rest, validations))
    return Plan(
        folds,
        tests.description,
        shares_speakers=any(_overlap(columns, np.r_[fold.training, fold.validation], fold.test) for fold in folds),
        notes=_notes(columns, folds),
    )


def _fold(columns: Columns, test: np.ndarray, rest: np.ndarray, validations: Iterable[np.ndarray]) -> Fold:
    """The fold with the first validation set, and as many of the others for its rotations as calibration needs."""
    divisions: list[Fold] = []
    for validation in validations:
        training = rest & _unheard(columns, validation)
        divisions.append(Fold(np.flatnonzero(training), np.flatnonzero(validation), np.flatnonzero(test)))
        if sum(len(division.validation) for division in divisions) >= ENOUGH_FOR_CALIBRATION:
            break
    require(len(divisions[0].training), "Nothing is left to train on once the validation utterances are set aside.")
    return replace(divisions[0], rotations=tuple(divisions[1:]))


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
    if len(unused) == speakers:  # None could be spared.
        yield _share_of_each_class(columns, rest, share, random)


def _share_of_each_class(columns: Columns, rest: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    chosen: list[int] = []
    for label in np.unique(columns.labels[rest]):
        audio = np.unique(columns.audio[rest & (columns.labels == label)])
        chosen.extend(random.permutation(audio)[: min(len(audio) - 1, max(1, round(share * len(audio))))])
    return rest & np.isin(columns.audio, chosen)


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
    if any(not len(fold.validation) for fold in folds):
        notes.append("Too few utterances to set any aside for validation, so probabilities are not calibrated.")
    elif any(_overlap(columns, fold.training, fold.validation) for fold in folds):
        notes.append("Validation, and so calibration, used held-out utterances, not held-out speakers.")
    return notes
