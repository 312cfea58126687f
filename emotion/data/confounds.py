"""Classes that differ in how their audio was stored, which a model can learn in place of the labels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from emotion.audio.opening import AudioError, opened, sound_track
from emotion.data.manifest import Utterance
from emotion.data.reading import Clip

#: The files of a class whose headers are read: fewer where there are many classes.
MOST_FILES, FEWEST_FILES, FILES_IN_ALL = 32, 8, 1000
#: A class stands out if its share of some kind of file is this far from the other classes', and by so many standard
#: errors. With all of its files against none of theirs, `FEWEST_ALIKE` on each side are enough.
SMALLEST_GAP, STANDARD_ERRORS, FEWEST_ALIKE = 0.3, 4.0, 3
#: Bandwidths are compared at multiples of this, in hertz. A voice's own spectrum shifts their estimate, so those within
#: the margin above each multiple count neither as narrow nor as wide.
BANDWIDTH_STEP, BANDWIDTH_MARGIN = 500, 1000


def confounds(utterances: Sequence[Utterance], clips: Sequence[Clip]) -> list[str]:
    """A sentence for each of sample rate, codec, channel count and bandwidth in which the classes differ.

    Each corpus is judged alone: corpora differ in form and in their mix of classes, which says nothing of a class.
    """
    corpora: defaultdict[str, defaultdict[str, list[tuple[Path, float]]]] = defaultdict(lambda: defaultdict(list))
    for utterance, clip in zip(utterances, clips, strict=True):
        if utterance.label is not None and clip.word_seconds:
            corpora[utterance.corpus or ""][utterance.label].append((utterance.path, clip.bandwidth or np.inf))
    return [
        sentence
        for corpus, members in sorted(corpora.items())
        for sentence in _differences(members, f"The classes of {corpus}" if len(corpora) > 1 else "The classes")
    ]


def _differences(members: Mapping[str, Sequence[tuple[Path, float]]], subject: str) -> list[str]:
    if len(members) < 2:
        return []
    random, storage = np.random.default_rng(0), cache(_storage)
    most = min(max(FILES_IN_ALL // len(members), FEWEST_FILES), MOST_FILES)
    headers = {
        label: [storage(rows[index][0]) for index in random.permutation(len(rows))[:most]]
        for label, rows in sorted(members.items())
    }
    found = {}
    for name in ("sample rate", "codec", "channel count"):
        values = {label: np.array([each.get(name, "") for each in own]) for label, own in headers.items()}
        kinds = sorted({kind for own in values.values() for kind in own} - {""})
        found[name] = _widest_gap({kind: {label: own == kind for label, own in values.items()} for kind in kinds})
    # Either of these would be the cause of another bandwidth.
    if not found["sample rate"] and not found["codec"]:
        found["bandwidth"] = _widest_gap(dict(_narrow(members)))
    return [
        f"{subject} differ in {name}: {gap}. A model can learn that in place of the labels, and score too well. "
        "Take all classes from one source, or convert all files to the poorest form among them."
        for name, gap in found.items()
        if gap
    ]


def _storage(path: Path) -> dict[str, str]:
    """What a file's header says. Nothing for a pipe, or for a file that has gone since it was read."""
    if not path.is_file():
        return {}
    try:
        with opened(path) as (container, _):
            sound = sound_track(container).codec_context
            codec, channels = sound.codec.canonical_name, sound.layout.nb_channels
            exact = (sound.codec.lossless or codec.startswith("pcm_")) and not codec.endswith(("law", "8"))
            return {
                "sample rate": f"at {sound.sample_rate:,} Hz",
                "codec": "lossless" if exact else f"coded as {codec}",
                "channel count": "mono" if channels == 1 else f"in {channels} channels",
            }
    except AudioError:
        return {}


def _narrow(members: Mapping[str, Sequence[tuple[Path, float]]]) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    widths = {label: np.array([hertz for _, hertz in rows]) for label, rows in members.items()}
    limits = np.unique(np.ceil(np.concatenate([*widths.values()]) / BANDWIDTH_STEP) * BANDWIDTH_STEP)
    for limit in limits[np.isfinite(limits)]:
        clear = {label: own[(own <= limit) | (own > limit + BANDWIDTH_MARGIN)] for label, own in widths.items()}
        # A class that lies mostly in the margin would be judged by its few other files.
        if all(2 * len(clear[label]) > len(own) for label, own in widths.items()):
            yield f"cut off below {limit:,.0f} Hz", {label: own <= limit for label, own in clear.items()}


def _widest_gap(kinds: Mapping[str, Mapping[str, np.ndarray]]) -> str | None:
    """The class that stands out most, in words. For each kind of file and each class, a mask says which are of it."""
    gaps = []
    for kind, masks in kinds.items():
        count, total = sum(mask.sum() for mask in masks.values()), sum(map(len, masks.values()))
        for label, mask in masks.items():
            others = total - len(mask)
            share, other_share = mask.mean(), (count - mask.sum()) / others
            error = np.sqrt(count / total * (1 - count / total) * (1 / len(mask) + 1 / others))
            gap = abs(share - other_share)
            beyond_chance = gap >= STANDARD_ERRORS * error or (gap == 1 and others >= FEWEST_ALIKE)
            if gap >= SMALLEST_GAP and beyond_chance and len(mask) >= FEWEST_ALIKE:
                gaps.append((gap, share, f"{share:.0%} of '{label}' is {kind}, against {other_share:.0%} of the rest"))
    return max(gaps, key=lambda each: each[:2])[2] if gaps else None
