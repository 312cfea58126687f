"""What is wrong with a data set, and what deserves caution."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from emotion.audio import AudioError
from emotion.data.batching import read_ahead
from emotion.data.manifest import Manifest, Utterance
from emotion.data.reading import Clip, read_utterance
from emotion.errors import InputError, require
from emotion.frontends import FrontEnd

#: Bounds on the utterances that are read ahead. The fewest keep every decoding thread busy.
FEWEST_AHEAD, MOST_AHEAD = 8, 2000


@dataclass
class Audit:
    """Gathers the outcome of reading each utterance of a manifest, by its index there."""

    manifest: Manifest
    clips: dict[int, Clip] = field(default_factory=dict)
    causes: dict[int, str] = field(default_factory=dict)

    def read(
        self, indices: Iterable[int], frontend: FrontEnd, seconds_ahead: float = 100.0
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Read utterances on background threads, record each outcome, and yield those that can be used.

        To stay about `seconds_ahead` of its consumer, it takes the next ones to be as long as the latest.
        """
        latest_seconds = math.inf

        def depth() -> int:
            return min(max(int(seconds_ahead / latest_seconds), FEWEST_AHEAD), MOST_AHEAD)

        def attempt(index: int) -> tuple[int, tuple[np.ndarray, Clip] | str]:
            try:
                return index, read_utterance(self.manifest.utterances[index], frontend)
            except AudioError as error:
                return index, error.cause

        for index, outcome in read_ahead(attempt, indices, depth):
            if isinstance(outcome, str):
                self.causes[index] = outcome
            else:
                samples, self.clips[index] = outcome
                latest_seconds = self.clips[index].seconds
                yield index, samples

    @property
    def usable(self) -> list[int]:
        return sorted(self.clips)

    def usable_manifest(self) -> Manifest:
        return replace(self.manifest, utterances=tuple(self.manifest.utterances[index] for index in self.usable))

    def digests(self) -> list[str]:
        return [self.clips[index].digest for index in self.usable]

    def problems(self) -> list[dict[str, Any]]:
        utterances = self.manifest.utterances
        return [
            {"path": str(utterances[index].path), "row": utterances[index].row, "cause": cause}
            for index, cause in sorted(self.causes.items())
        ]

    def require_usable(self, skip_bad_files: bool) -> None:
        """Stop with one list of every bad file, unless they may be skipped and something is left."""
        if not self.causes or (skip_bad_files and self.clips):
            return
        lines = [
            "  {where}{path}: {cause}".format(where=f"row {problem['row']}, " if problem["row"] else "", **problem)
            for problem in self.problems()
        ]
        fix = ["Mend or remove them, or add skip_bad_files=true to go on without them."] if self.clips else []
        if set(self.causes.values()) == {"missing"} and not self.clips:
            fix = ["A table's relative paths start at its own folder, or at data.root if that is given."]
        heading = f"{len(self.causes):,} of {len(self.manifest.utterances):,} files cannot be used:"
        raise InputError("\n".join([heading, *lines, *fix]))

    def cautions(self) -> list[str]:
        utterances = self.usable_manifest().utterances
        return [*_repeated_audio(utterances, self.digests()), *_speaker_cautions(utterances)]


def require_classes(manifest: Manifest, expected: Sequence[str] = ()) -> None:
    labels = manifest.labels
    lost = ", ".join(label for label in expected if label not in labels)
    require(not lost, f"No usable file is left of: {lost}. Mend the files, or leave the label out with data.drop.")
    require(
        labels,
        "The data have no labels. Give a table a `label` column (data.columns.label=NAME if it is called otherwise), "
        "or lay a folder out as <speaker>/<label>/ or <label>/. `emotion cluster` needs no labels.",
    )
    require(len(labels) > 1, f"The data have only the label '{labels[0]}', and at least two are needed.")


def _repeated_audio(utterances: Sequence[Utterance], digests: Sequence[str]) -> list[str]:
    copies = defaultdict(list)
    for utterance, digest in zip(utterances, digests, strict=True):
        copies[digest].append(utterance)
    repeated = [group for group in copies.values() if len(group) > 1]
    conflicting = [group for group in repeated if len({utterance.label for utterance in group}) > 1]
    cautions = []
    if repeated:
        cautions.append(
            f"{sum(map(len, repeated)):,} files share their audio with another, such as {_pair(repeated[0])}. "
            "Copies never lie on both sides of a split."
        )
    if conflicting:
        cautions.append(f"Identical audio has different labels in {len(conflicting):,} cases: {_pair(conflicting[0])}.")
    return cautions


def _pair(group: Sequence[Utterance]) -> str:
    return " and ".join(f"{utterance.path.parent.name}/{utterance.path.name}" for utterance in group[:2])


def _speaker_cautions(utterances: Iterable[Utterance]) -> list[str]:
    by_speaker: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for utterance in utterances:
        if utterance.speaker is not None and utterance.label is not None:
            by_speaker[utterance.speaker][utterance.label] += 1
    if len(by_speaker) < 2:
        return []
    speakers_of = Counter(label for counts in by_speaker.values() for label in counts)
    cautions = []
    if lonely := sorted(label for label, speakers in speakers_of.items() if speakers < 2):
        cautions.append(
            f"Too few speakers to test on unheard ones: only one speaker has {', '.join(map(repr, lonely))}."
        )
    if _labels_follow_speakers(by_speaker):
        cautions.append(
            "Labels follow speakers: nearly every speaker has one label, so a model can learn who speaks in place "
            "of the label. Trust only a protocol that keeps speakers apart."
        )
    return cautions


def _labels_follow_speakers(by_speaker: Mapping[str, Counter[str]]) -> bool:
    """Whether knowing the speaker removes 80% of the errors of guessing the commonest label (Goodman-Kruskal λ)."""
    overall: Counter[str] = Counter()
    for counts in by_speaker.values():
        overall.update(counts)
    errors_blind = overall.total() - max(overall.values())
    errors_by_speaker = sum(counts.total() - max(counts.values()) for counts in by_speaker.values())
    return errors_blind > 0 and errors_by_speaker <= 0.2 * errors_blind
