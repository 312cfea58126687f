"""Warnings about data that can be used: repeated audio, and labels that follow speakers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from emotion.data.corpora import unshared_labels
from emotion.data.label_checks import swapped_emotions
from emotion.data.manifest import Utterance
from emotion.data.overlaps import Overlaps
from emotion.errors import listing


def cautions(utterances: Sequence[Utterance], overlaps: Overlaps) -> list[str]:
    by_speaker: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for utterance in utterances:
        if utterance.speaker is not None and utterance.label is not None:
            by_speaker[utterance.speaker][utterance.label] += 1
    found = [*_repeated_audio(utterances, overlaps), *unshared_labels(utterances)]
    if len(by_speaker) > 1:
        found += _swapped_roles(by_speaker)
        found += _lonely_labels(by_speaker, utterances)
        found += _labels_following_speakers(by_speaker)
    return found


def _repeated_audio(utterances: Sequence[Utterance], overlaps: Overlaps) -> Iterator[str]:
    def pair(indices: Sequence[int]) -> str:
        return " and ".join(_place(utterances[index]) for index in sorted(indices))

    if len(overlaps.cuts):
        yield (
            f"{len(np.unique(overlaps.cuts)):,} cuts overlap another, such as {pair(overlaps.cuts[0])}. "
            "Overlapping cuts never lie on both sides of a split."
        )
    # Overlapping cuts match each other's signatures too.
    copies = [
        (first, second)
        for first, second in overlaps.copies.tolist()
        if not len(overlaps.cuts) or utterances[first].path != utterances[second].path
    ]
    if copies:
        yield (
            f"{len(np.unique(copies)):,} files share their audio with another, in whole or in part, such as "
            f"{pair(copies[0])}. Copies never lie on both sides of a split."
        )
    for column in ("label", "speaker"):
        names = [getattr(utterance, column) for utterance in utterances]
        if conflicts := [each for each in copies if len({names[index] for index in each} - {None}) > 1]:
            cases = len({overlaps.groups[first] for first, _ in conflicts})
            yield (
                f"The same audio has different {column}s in {cases:,} case{'s' * (cases > 1)}, "
                f"such as {pair(conflicts[0])}."
            )


def _swapped_roles(by_speaker: Mapping[str, Counter[str]]) -> Iterator[str]:
    labels = {label for counts in by_speaker.values() for label in counts}
    if emotions := swapped_emotions(by_speaker, labels):
        yield (
            f"The speakers are called {listing(emotions, 4)}, so speakers and labels may be swapped. "
            "If the folders are <label>/<speaker>/, add data.layout=label/speaker."
        )


def _lonely_labels(by_speaker: Mapping[str, Counter[str]], utterances: Sequence[Utterance]) -> Iterator[str]:
    speakers_of = Counter(label for counts in by_speaker.values() for label in counts)
    lonely = {each.label: each for each in reversed(utterances) if speakers_of[each.label or ""] == 1}
    if named := sorted(f"'{label}' ({_place(first)})" for label, first in lonely.items()):
        yield (
            f"Only one speaker has {listing(named, 5)}. Learned from these data alone, such a class scores 0% on "
            "unheard speakers and lowers the UAR. Correct the label, or add data.merge=OLD:NEW or data.drop=LABEL."
        )


def _labels_following_speakers(by_speaker: Mapping[str, Counter[str]]) -> Iterator[str]:
    """A caution if the speaker predicts the label, with a Goodman-Kruskal λ of 0.8 or more."""
    overall: Counter[str] = Counter()
    for counts in by_speaker.values():
        overall.update(counts)
    errors_blind = overall.total() - max(overall.values())
    errors_by_speaker = sum(counts.total() - max(counts.values()) for counts in by_speaker.values())
    if errors_blind > 0 and errors_by_speaker <= 0.2 * errors_blind:
        yield (
            "Labels follow speakers: nearly every speaker has one label, so a model can learn who speaks in place "
            "of the label. Trust only a protocol that keeps speakers apart."
        )


def _place(utterance: Utterance) -> str:
    return f"row {utterance.row}" if utterance.row else "/".join(utterance.path.parts[-3:])
