"""Which utterances have audio in common: copies of one another, and overlapping cuts of one recording."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from emotion.data.copies import find_copies
from emotion.data.manifest import Utterance
from emotion.data.reading import Clip

#: Seconds by which two utterances may overlap and still only touch: cuts whose times are given, and utterances that
#: their signatures place.
GIVEN_SLACK, FOUND_SLACK = 1e-4, 0.05

#: Two utterances, and the seconds into the first at which the second begins.
Link = tuple[int, int, float]


@dataclass(frozen=True, eq=False)
class Spans:
    """The utterances as spans of one time axis, along which the recordings follow each other with gaps."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, seconds: np.ndarray, links: Sequence[Link], slack: float) -> "Spans":
        recordings, offsets = union_find(len(seconds), links)
        earliest, latest = np.zeros((2, len(seconds)))
        np.minimum.at(earliest, recordings, offsets)
        np.maximum.at(latest, recordings, offsets + seconds)
        starts = offsets + ((latest - earliest + 1).cumsum() - latest)[recordings]
        margins = np.minimum(slack / 2, seconds / 4)
        return cls(starts + margins, starts + seconds - margins)

    def touching(self, mask: np.ndarray) -> np.ndarray:
        order = np.argsort(self.starts[mask])
        reach = np.r_[-np.inf, np.maximum.accumulate(self.ends[mask][order])]
        return reach[np.searchsorted(self.starts[mask][order], self.ends)] > self.starts


@dataclass(frozen=True, eq=False)
class Overlaps:
    #: [pairs, 2]: utterances whose audio is the same or was matched. Of many copies, not every pair is listed.
    copies: np.ndarray
    #: [pairs, 2]: overlapping cuts of one file, likewise.
    cuts: np.ndarray
    #: The utterances on a time axis, which also gives the overlaps that follow from those pairs.
    spans: tuple[Spans, ...]
    #: A number for each utterance, equal along any chain of overlaps.
    groups: np.ndarray

    @classmethod
    def of(cls, utterances: Sequence[Utterance], clips: Sequence[Clip]) -> "Overlaps":
        seconds = np.array([clip.seconds for clip in clips])
        _, firsts, audio = np.unique([clip.digest for clip in clips], return_index=True, return_inverse=True)
        copies, cuts = list(_copies(clips, firsts, audio)), list(_cuts(utterances, seconds))
        spans = Spans.of(seconds, cuts, GIVEN_SLACK), Spans.of(seconds, cuts + copies, FOUND_SLACK)
        # Groups are numbered by their audio, so that the order of the utterances does not change the folds.
        recordings, lowest = union_find(len(clips), cuts + copies)[0], np.full(len(clips), len(clips))
        np.minimum.at(lowest, recordings, audio)
        return cls(_pairs(copies), _pairs(cuts), spans, np.unique(lowest[recordings], return_inverse=True)[1])

    def touching(self, mask: np.ndarray) -> np.ndarray:
        """The utterances under the mask, and those that have audio in common with one of them."""
        found = np.any([mask, *(each.touching(mask) for each in self.spans)], axis=0)
        # Audio that was spliced into several recordings has only one place on a time axis.
        found[self.copies[mask[self.copies].any(axis=1)]] = True
        return found


def _copies(clips: Sequence[Clip], firsts: np.ndarray, audio: np.ndarray) -> Iterator[Link]:
    """`audio` numbers each clip's digest, and `firsts` has the first clip of each number."""
    yield from ((first, index, 0.0) for index, first in enumerate(firsts[audio].tolist()) if first != index)
    signed = [index for index in firsts.tolist() if clips[index].signature]
    for first, second, frames in find_copies([clips[index].words for index in signed]).tolist() if signed else ():
        yield signed[first], signed[second], frames * clips[signed[first]].word_seconds


def _cuts(utterances: Sequence[Utterance], seconds: np.ndarray) -> Iterator[Link]:
    """Links each cut to the earlier one that reaches furthest into it. Channels are apart, unless a row mixes them."""
    if all(each.start is None and each.end is None and each.channel is None for each in utterances):
        return
    files = [*map(cache(Path.resolve), (each.path for each in utterances))]
    mixed = {file for file, each in zip(files, utterances, strict=True) if each.channel is None}
    tracks = defaultdict(list)
    for index, (file, each) in enumerate(zip(files, utterances, strict=True)):
        start = each.start or 0.0
        end = start + seconds[index] if each.end is None else each.end
        tracks[file, None if file in mixed else each.channel].append((start, end, index))
    for track in tracks.values():
        (first_start, first_end, first), *others = sorted(track)
        for start, end, index in others:
            if start < first_end - GIVEN_SLACK:
                yield first, index, start - first_start
            if end > first_end:
                first_start, first_end, first = start, end, index


def union_find(count: int, links: Sequence[Link]) -> tuple[np.ndarray, np.ndarray]:
    """Union-find with offsets: the root of each utterance's group, and its start in seconds after the root's.

    Of links that disagree, the first holds.
    """
    parents, offsets = list(range(count)), [0.0] * count

    def root(index: int) -> int:
        path = []
        while parents[index] != index:
            path.append(index)
            index = parents[index]
        for step in reversed(path):
            offsets[step] += offsets[parents[step]]
            parents[step] = index
        return index

    for first, second, later in links:
        kept, joined = root(first), root(second)
        if kept != joined:
            parents[joined], offsets[joined] = kept, offsets[first] + later - offsets[second]
    return np.array([*map(root, range(count))], int), np.array(offsets)


def _pairs(links: Sequence[Link]) -> np.ndarray:
    return np.array([link[:2] for link in links], int).reshape(-1, 2)
