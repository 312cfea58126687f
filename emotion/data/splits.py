"""Divides what a protocol leaves untested in each fold between training and validation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emotion.data.protocols import PROTOCOLS, Columns, FoldMasks
from emotion.errors import listing, require

FEWEST_SPEAKERS_TO_VALIDATE_BY = 3
#: A temperature is unsteady on fewer held-out utterances, so a smaller fold offers further validation sets.
ENOUGH_FOR_CALIBRATION = 200
REPEATS = "is a copy of, or a cut that overlaps, one of"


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
        rest = _unheard(columns, test) & (True if tests.left_out is None else ~tests.left_out)
        require(rest.any(), f"Nothing is left to train on: all the other audio {REPEATS} the test utterances.")
        if tests.by_corpus:
            rest = _without_speakers_of(columns, test, rest)
        if tests.by_corpus and (spare := _spare_corpora(columns, rest)):
            validations = iter(spare)
        elif tests.given_validation is None:
            validations = _validations(columns, rest, share, np.random.default_rng([columns.seed, number]))
        else:
            validations = iter([rest & tests.given_validation])
        folds.append(_fold(columns, test, rest, validations))
    if tests.by_corpus:
        notes = [*tests.notes, *_alias_notes(columns), *_corpus_notes(columns, folds)]
        return Plan(folds, tests.description, shares_speakers=False, notes=notes)
    by_recording = columns.manifest.recordings_as_speakers
    return Plan(
        folds,
        tests.description + " (recordings stand for speakers)" * (by_recording and "speaker" in tests.description),
        shares_speakers=by_recording
        or any(_overlap(columns, np.r_[fold.training, fold.validation], fold.test) for fold in folds),
        notes=[
            *tests.notes,
            *_alias_notes(columns),
            *_speaker_notes(columns, tests),
            *_validation_notes(columns, folds),
        ],
    )


def _fold(columns: Columns, test: np.ndarray, rest: np.ndarray, validations: Iterable[np.ndarray]) -> Fold:
    """The fold with the first validation set, and as many of the others for its rotations as calibration needs."""
    divisions: list[Fold] = []
    for validation in validations:
        training = rest & _unheard(columns, validation)
        divisions.append(Fold(np.flatnonzero(training), np.flatnonzero(validation), np.flatnonzero(test)))
        if sum(len(division.validation) for division in divisions) >= ENOUGH_FOR_CALIBRATION:
            break
    require(
        len(divisions[0].training),
        f"Nothing is left to train on: all the training audio {REPEATS} the validation utterances.",
    )
    return replace(divisions[0], rotations=tuple(divisions[1:]))


def _unheard(columns: Columns, mask: np.ndarray) -> np.ndarray:
    """The utterances that have no audio in common with those under the mask."""
    return ~columns.overlaps.touching(mask)


def _speaks_in(columns: Columns, mask: np.ndarray) -> np.ndarray:
    """The utterances of the named speakers who occur under the mask."""
    return np.isin(columns.speakers, columns.speakers[mask & columns.named])


def _without_speakers_of(columns: Columns, test: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The rest without the test corpus's speakers, who may be in other corpora too."""
    rest = rest & ~_speaks_in(columns, test)
    corpus = columns.manifest.corpora[columns.corpora[test][0]]
    require(
        rest.any(),
        f"Nothing is left to train on: all the speakers of the other corpora are in {corpus} too. "
        "Use protocol=speakers.",
    )
    return rest


def _spare_corpora(columns: Columns, rest: np.ndarray) -> list[np.ndarray]:
    """The corpora that can validate: training keeps every class without one, and hears none of its speakers.

    Those with most classes come first, and of these the smallest.
    """

    def classes(mask: np.ndarray) -> int:
        return len(np.unique(columns.labels[mask]))

    spare = [
        own
        for corpus in np.unique(columns.corpora[rest])
        if classes(own := rest & (columns.corpora == corpus)) >= min(2, classes(rest))
        and not _lost_classes(columns, rest, own)
        and not (rest & ~own & _speaks_in(columns, own)).any()
    ]
    return sorted(spare, key=lambda own: (-classes(own), own.sum()))


def _validations(columns: Columns, rest: np.ndarray, share: float, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Disjoint shares of the named speakers or, with too few, one share of each class. Training keeps every class."""
    unused = random.permutation(np.unique(columns.speakers[rest & columns.named])).tolist()
    speakers, size, spared = len(unused), max(1, round(share * len(unused))), False
    counts = np.zeros((columns.speakers.max() + 1, columns.labels.max() + 1), int)
    np.add.at(counts, (columns.speakers[rest], columns.labels[rest]), 1)
    while speakers >= FEWEST_SPEAKERS_TO_VALIDATE_BY and (chosen := _spare_speakers(unused, counts, size)):
        validation = rest & np.isin(columns.speakers, chosen)
        if not _lost_classes(columns, rest, validation):
            spared = True
            yield validation
        unused = np.array(unused)[~np.isin(unused, chosen)].tolist()
    if not spared:
        yield _share_of_each_class(columns, rest, share, random)


def _share_of_each_class(columns: Columns, rest: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Whole groups of overlapping utterances, each counted under the label of its first."""
    groups, firsts = np.unique(columns.overlaps.groups[rest], return_index=True)
    labels, chosen = columns.labels[rest][firsts], []
    for label in np.unique(labels):
        own = groups[labels == label]
        chosen += random.permutation(own)[: min(len(own) - 1, max(1, round(share * len(own))))].tolist()
    validation = rest & np.isin(columns.overlaps.groups, chosen)
    for label in _lost_classes(columns, rest, validation):
        validation &= columns.overlaps.groups != columns.overlaps.groups[rest & (columns.labels == label)][0]
    return validation


def _lost_classes(columns: Columns, rest: np.ndarray, validation: np.ndarray) -> list[int]:
    return np.setdiff1d(columns.labels[rest], columns.labels[rest & _unheard(columns, validation)]).tolist()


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
    """Whether a voice may be in both. An unnamed one may be anyone's."""
    if not columns.named[np.r_[first, second]].all():
        return True
    return bool(np.isin(columns.speakers[second], columns.speakers[first]).any())


def _alias_notes(columns: Columns) -> Iterator[str]:
    pairs = zip((utterance.speaker for utterance in columns.manifest.utterances), columns.voices, strict=True)
    if aliases := sorted({f"'{name}' and '{voice}'" for name, voice in pairs if name != voice}):
        yield f"These names count as one speaker, since most of one's audio is also the other's: {listing(aliases, 5)}."


def _speaker_notes(columns: Columns, tests: FoldMasks) -> Iterator[str]:
    if columns.named.any() and (unnamed := np.count_nonzero(~columns.named)):
        fate = (
            "so the run counts as sharing speakers"
            if tests.left_out is None
            else "so no fold learns from or tests them. Only the saved model learns from them"
        )
        yield f"No speaker is named for {unnamed:,} of the utterances. They may be anyone's, {fate}."


def _corpus_notes(columns: Columns, folds: Sequence[Fold]) -> Iterator[str]:
    corpora, names = columns.corpora, columns.manifest.corpora
    pairs = np.unique(np.c_[columns.speakers, corpora][columns.named], axis=0)
    if len(pairs) > len(np.unique(pairs[:, 0])):
        yield "Some speakers are in several corpora. No fold learns from the speakers of the corpus that it tests."
    within = [
        fold
        for fold in folds
        if not len(fold.validation) or np.isin(corpora[fold.validation], corpora[fold.training]).any()
    ]
    if within:
        yield (
            f"No training corpus could be spared to test {listing([names[corpora[fold.test[0]]] for fold in within])}. "
            "Validation used a part of the training corpora, so probabilities may be too confident on a new corpus."
        )
        yield from _validation_notes(columns, within)


def _validation_notes(columns: Columns, folds: Sequence[Fold]) -> Iterator[str]:
    if any(not len(fold.validation) for fold in folds):
        yield "Too few utterances to set any aside for validation, so probabilities are not calibrated."
    elif any(_overlap(columns, fold.training, fold.validation) for fold in folds):
        yield "Validation, and so calibration, used held-out utterances, not held-out speakers."
