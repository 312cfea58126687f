"""Gives an utterance that several raters judged the label that most of them chose."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from emotion.data.manifest import Utterance


def commonest(votes: Sequence[str]) -> list[str]:
    """The labels with most votes: several in a tie."""
    counts = Counter(votes)
    most = max(counts.values(), default=0)
    return [label for label, count in counts.items() if count == most]


def with_majority_labels(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The utterances, each with its commonest vote as its label.

    A tie goes to the label with the least hash of itself, the cut and the path within the corpus. That favours no
    class, and depends neither on the order of the votes nor on where the corpus lies.
    """
    folders: dict[str | None, set[str]] = {}
    for each in utterances:
        if each.votes:
            folders.setdefault(each.corpus, set()).add(each.path.parent.as_posix() + "/")
    roots = {corpus: os.path.commonprefix([*own]).rfind("/") for corpus, own in folders.items()}  # noqa: RUF071

    def winner(each: Utterance) -> str:
        place = each.path.as_posix()[roots[each.corpus] :], each.start, each.end, each.channel
        return min(commonest(each.votes), key=lambda label: hashlib.sha256(ascii((place, label)).encode()).digest())

    return [replace(each, label=winner(each)) if each.votes else each for each in utterances]


def tie_notes(utterances: Sequence[Utterance]) -> list[str]:
    ties = sum(len(commonest(each.votes)) > 1 for each in utterances if each.votes)
    note = f"The votes are tied for {ties:,} of {len(utterances):,} utterances. Each takes a tied label, drawn by lot."
    return [note] if ties else []
