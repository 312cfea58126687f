"""Protocols: which utterances are tested in each fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from emotion.data.aliases import voices
from emotion.data.corpora import corpora_of_labels
from emotion.data.manifest import Manifest, Utterance
from emotion.data.overlaps import Overlaps, union_find
from emotion.data.reading import Clip
from emotion.data.speakers import speaker_key
from emotion.errors import listing, require, require_range
from emotion.registry import Registry

MOST_SPEAKERS_LEFT_OUT_SINGLY = 10
SPEAKER_GROUPS = 5
MOST_REPEATS = 1000


@dataclass(frozen=True)
class Columns:
    """A manifest as arrays, with each distinct label, speaker and corpus numbered."""

    manifest: Manifest
    labels: np.ndarray
    #: Each utterance's speaker, under one name for each voice.
    voices: list[str | None]
    #: The voices, numbered. All the unnamed have one number.
    speakers: np.ndarray
    overlaps: Overlaps
    seed: int

    @classmethod
    def of(cls, manifest: Manifest, digests: Sequence[str], seed: int, overlaps: Overlaps | None = None) -> "Columns":
        """Number a manifest's columns. Without `overlaps`, these are found from the digests and the cuts alone."""
        utterances = manifest.utterances
        overlaps = overlaps or Overlaps.of(utterances, [*map(Clip, map(_length, utterances), digests)])
        names = voices(manifest, overlaps)
        return cls(manifest, _numbered(each.label for each in utterances), names, _numbered(names), overlaps, seed)

    @cached_property
    def named(self) -> np.ndarray:
        return np.array([voice is not None for voice in self.voices])

    @cached_property
    def corpora(self) -> np.ndarray:
        """Each utterance's index in `manifest.corpora`. All 0 for one corpus."""
        return _numbered(each.corpus for each in self.manifest.utterances)

    @cached_property
    def units(self) -> np.ndarray:
        """What a random split keeps together, numbered: overlapping utterances, and recordings that stand for speakers.

        A single recording has to be divided.
        """
        groups = self.overlaps.groups
        if not self.manifest.recordings_as_speakers:
            return groups
        files = map(cache(Path.resolve), (each.path for each in self.manifest.utterances))
        firsts: dict[Path, int] = {}
        links = [(firsts.setdefault(file, group), group, 0.0) for file, group in zip(files, groups, strict=True)]
        units = np.unique(union_find(groups.max() + 1, links)[0], return_inverse=True)[1][groups]
        return units if units.any() else groups

    def dependence(self, rows: np.ndarray) -> dict[str, Any]:
        """The `voices` and `groups` of `Predictions` for these utterances."""
        return {"voices": [self.voices[row] for row in rows], "groups": self.overlaps.groups[rows].tolist()}


def _numbered(values: Iterable[str | None]) -> np.ndarray:
    return np.unique([value or "" for value in values], return_inverse=True)[1]


def _length(utterance: Utterance) -> float:
    """An utterance's seconds. Those of a whole file are not known before it is read, and are taken to be few."""
    return max((utterance.end or 0) - (utterance.start or 0), 0.01)


@dataclass(frozen=True)
class FoldMasks:
    """A protocol's result: a mask of the test utterances for each fold."""

    masks: list[np.ndarray]
    description: str
    given_validation: np.ndarray | None = None
    #: The utterances that no fold may learn from.
    left_out: np.ndarray | None = None
    #: Whether whole corpora are tested, so that validation should hold out a corpus too.
    by_corpus: bool = False
    notes: tuple[str, ...] = ()


PROTOCOLS: Registry[FoldMasks] = Registry("protocol", "emotion.data")


@PROTOCOLS.register("speakers")
def by_speaker(columns: Columns) -> FoldMasks:
    manifest = columns.manifest
    count = len(manifest.speakers)
    require(
        count > 1,
        f"The data name {'only one speaker' if count else 'no speakers'}, so no unheard speaker can be tested. "
        f"{manifest.advice} Or ask for protocol=kfold, which lets a speaker be in both training and test and so "
        "scores too well.",
    )
    named = columns.named
    require(
        len(np.unique(columns.labels[named])) > 1 or named.all() or not manifest.labels,
        "The utterances whose speaker is named all have one label. Name the speakers of the others.",
    )
    # An unnamed voice may be anyone's: a test speaker's, or one that training has heard.
    return FoldMasks(*_speaker_folds(columns), left_out=~named)


def _speaker_folds(columns: Columns) -> tuple[list[np.ndarray], str]:
    manifest, named = columns.manifest, columns.named
    people = _people(columns)
    speakers = np.unique(people[named])
    names = np.array([utterance.speaker or "" for utterance in manifest.utterances])
    # Published folds serve a part of their corpus too, as long as they still divide its speakers.
    published = [mask for fold in manifest.speaker_folds if (mask := np.isin(names, fold)).any()]
    if len(published) > 1 and np.any(published, axis=0)[named].all() and len(speakers) == len(manifest.speakers):
        return published, f"{len(published)} published speaker folds"
    if len(np.unique(columns.corpora[named])) > 1 and (masks := _speakers_of_each_corpus(columns, people)):
        return masks, f"{len(masks)} folds, speakers of each corpus left out"
    if len(speakers) <= MOST_SPEAKERS_LEFT_OUT_SINGLY:
        return [people == speaker for speaker in speakers], f"{len(speakers)} folds, one speaker left out"
    from sklearn.model_selection import GroupKFold

    groups = people[named]
    splits = GroupKFold(SPEAKER_GROUPS).split(groups, groups=groups)
    masks = [np.isin(people, groups[test]) for _, test in splits]
    return masks, f"{SPEAKER_GROUPS} folds, a group of speakers left out"


def _people(columns: Columns) -> np.ndarray:
    """The voices, with one number for `lab/ann` and `phone/ann`, who may be one person, and so share a fold."""
    prefixes = [f"{corpus}/" for corpus in columns.manifest.corpora]
    keys: dict[str | None, str] = {}
    for voice in filter(None, set(columns.voices)):
        own = [" ".join(speaker_key(voice.removeprefix(prefix))) for prefix in prefixes if voice.startswith(prefix)]
        keys[voice] = own[0] if own else voice
    return _numbered(map(keys.get, columns.voices)) if len(set(keys.values())) > 1 else columns.speakers


def _speakers_of_each_corpus(columns: Columns, people: np.ndarray) -> list[np.ndarray]:
    """Folds that each test speakers of every corpus that has several, in shares as even as they can be.

    Speakers go, the largest first, to the fold that has least of their corpus. No folds if no corpus has two speakers.
    """
    speakers, corpora = people[columns.named], columns.corpora[columns.named]
    members = [np.unique(speakers[corpora == corpus], return_counts=True) for corpus in np.unique(corpora)]
    sizes = [len(own) for own, _ in members if len(own) > 1]
    if not sizes:
        return []
    count, folds = min(*sizes, SPEAKER_GROUPS), np.full(people.max() + 1, -1)
    totals = np.zeros(count)
    for own, utterances in sorted(members, key=lambda each: len(each[0])):
        placed = folds[own] >= 0  # Through another corpus that shares them.
        loads = np.bincount(folds[own][placed], utterances[placed], count)
        for index in np.argsort(-utterances, kind="stable"):
            if not placed[index]:
                folds[own[index]] = fold = np.lexsort((totals, loads))[0]
                loads[fold] += utterances[index]
        totals += loads
    return [folds[people] == fold for fold in range(count) if fold in folds]


@PROTOCOLS.register("corpora")
def by_corpus(columns: Columns) -> FoldMasks:
    manifest = columns.manifest
    require(
        len(manifest.corpora) > 1,
        "protocol=corpora needs several corpora: list them, as in 'data=[emodb,ravdess]', or give the table a `corpus` "
        "column.",
    )
    owners = corpora_of_labels(manifest.utterances)
    lonely = {label for label, own in owners.items() if len(own) == 1}
    require(
        not owners or len(owners) - len(lonely) > 1,
        f"protocol=corpora needs two labels that several corpora have, and only one corpus has each of "
        f"{listing(sorted(lonely))}. Line them up with data.merge.",
    )
    left_out = np.array([each.label in lonely for each in manifest.utterances])
    masks = [(columns.corpora == corpus) & ~left_out for corpus in range(len(manifest.corpora))]
    untested = [name for name, mask in zip(manifest.corpora, masks, strict=True) if not mask.any()]
    require(not untested, f"No other corpus has any label of {listing(untested)}. Line them up with data.merge.")
    note = (
        f"No fold learns from or tests a class that only one corpus has: {listing(sorted(lonely))}. "
        "Only the saved model learns from those utterances."
    )
    description = f"{len(masks)} folds, one corpus left out"
    return FoldMasks(masks, description, left_out=left_out, by_corpus=True, notes=(note,) if lonely else ())


@PROTOCOLS.register("kfold")
def stratified_folds(columns: Columns, folds: int = 10) -> FoldMasks:
    from sklearn.model_selection import StratifiedKFold

    require(folds >= 2, "protocol.folds must be at least 2.")
    strata = _strata(columns)
    largest = np.bincount(strata).max()
    labelled = bool(columns.manifest.labels)
    lack = "no class has more than" if labelled else "there are only"
    require(folds <= largest, f"protocol.folds is {folds}, but {lack} {largest} distinct utterances.{_chains(columns)}")
    splitter = StratifiedKFold(folds, shuffle=True, random_state=columns.seed)
    return FoldMasks(
        _split_groups(columns, splitter, strata), f"{folds} {'stratified' if labelled else 'random'} folds"
    )


@PROTOCOLS.register("holdout")
def random_splits(columns: Columns, repeats: int = 20, test_share: float = 0.3) -> FoldMasks:
    from sklearn.model_selection import StratifiedShuffleSplit

    require_range("protocol.repeats", repeats, 1, MOST_REPEATS)
    require(0 < test_share < 1, "protocol.test_share must lie between 0 and 1.")
    strata = _strata(columns)
    counts = np.bincount(strata)
    require(
        1 not in counts and counts.sum() * min(test_share, 1 - test_share) >= len(counts),
        f"protocol=holdout needs enough utterances to put {'every class' if columns.manifest.labels else 'some'} on "
        f"both sides of a split.{_chains(columns)}",
    )
    splitter = StratifiedShuffleSplit(repeats, test_size=test_share, random_state=columns.seed)
    description = f"{repeats} random {100 * (1 - test_share):.0f}/{100 * test_share:.0f} split{'s' * (repeats > 1)}"
    return FoldMasks(_split_groups(columns, splitter, strata), description)


@PROTOCOLS.register("given")
def given_split(columns: Columns) -> FoldMasks:
    splits = np.array([utterance.split or "" for utterance in columns.manifest.utterances])
    require(
        "train" in splits and "test" in splits,
        "protocol=given needs a table whose `split` column holds both `train` and `test`.",
    )
    return FoldMasks([splits == "test"], "the given split", splits == "validation" if "validation" in splits else None)


def _strata(columns: Columns) -> np.ndarray:
    """The label of each of the `units`. Where most of them mix labels, all are one stratum."""
    groups = columns.units
    labels = columns.labels[np.unique(groups, return_index=True)[1]]
    mixed = np.unique(groups[columns.labels != labels[groups]])
    return labels if 2 * len(mixed) <= len(labels) else np.zeros_like(labels)


def _chains(columns: Columns) -> str:
    """What to add to a refusal, if overlaps have left fewer things to divide than there are utterances."""
    groups = columns.units
    if groups.max() + 1 == len(groups):
        return ""
    if groups is not columns.overlaps.groups:
        return f" A recording's spans stay together, so these {len(groups):,} utterances count as {groups.max() + 1:,}."
    return (
        f" Copies and chains of overlapping cuts stay together, so these {len(groups):,} utterances count as "
        f"{groups.max() + 1:,}. Cut the recordings without overlap, or add more recordings."
    )


def _split_groups(columns: Columns, splitter: Any, strata: np.ndarray) -> list[np.ndarray]:
    return [np.isin(columns.units, test) for _, test in splitter.split(strata, strata)]
