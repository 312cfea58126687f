"""Which utterances of a data set can be used, and what is wrong with the others."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from emotion.audio import AudioError
from emotion.data.background import read_ahead
from emotion.data.cautions import cautions
from emotion.data.confounds import confounds
from emotion.data.copies import Sketch
from emotion.data.manifest import Manifest
from emotion.data.overlaps import Overlaps
from emotion.data.reading import Clip, read_utterance
from emotion.errors import InputError, listing, require
from emotion.frontends import FrontEnd

#: Bounds on the utterances that are read ahead. The fewest keep every decoding thread busy.
FEWEST_AHEAD, MOST_AHEAD = 8, 2000
NO_LABEL, NO_RATING = "no label", "no rating"


@dataclass
class Audit:
    """Gathers the outcome of reading each utterance of a manifest, by its index there. Unlabelled rows follow on."""

    manifest: Manifest
    clips: dict[int, Clip] = field(default_factory=dict)
    causes: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for index, _ in enumerate(self.manifest.unlabelled, len(self.manifest.utterances)):
            self.causes[index] = NO_RATING if self.manifest.for_ratings else NO_LABEL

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
        utterances = tuple(self.manifest.utterances[index] for index in self.usable)
        return replace(self.manifest, utterances=utterances, unlabelled=())

    def usable_clips(self) -> list[Clip]:
        return [self.clips[index] for index in self.usable]

    @cached_property
    def overlaps(self) -> Overlaps:
        """Among the usable utterances, once all have been read."""
        return Overlaps.of(self.usable_manifest().utterances, self.usable_clips())

    @cached_property
    def confounds(self) -> list[str]:
        """How the classes differ in their files' form, once all have been read. `cautions` includes these."""
        return confounds(self.usable_manifest().utterances, self.usable_clips())

    def sketch(self, rows: Iterable[int]) -> Sketch:
        """What a model file keeps of the signatures of these usable utterances."""
        clips = self.usable_clips()
        return Sketch.of([*{clips[row].digest: clips[row].words for row in rows}.values()])

    def digests(self) -> list[str]:
        return [clip.digest for clip in self.usable_clips()]

    def problems(self) -> list[dict[str, Any]]:
        listed = self.manifest.utterances + self.manifest.unlabelled
        return [
            {"path": str(listed[index].path), "row": listed[index].row, "cause": cause}
            for index, cause in sorted(self.causes.items())
        ]

    def require_usable(self, skip_bad_files: bool) -> None:
        """Stop with one list of every bad file, unless they may be skipped and something is left."""
        if not self.causes or (skip_bad_files and self.clips):
            return
        bad = [problem for problem in self.problems() if problem["cause"] not in (NO_LABEL, NO_RATING)]
        missing = [problem for problem in bad if problem["cause"] == "missing"]
        lines = [
            "  {at}{path}: {cause}".format(at=f"row {each['row']}, " if each["row"] else "", **each) for each in bad
        ]
        if len(missing) == len(self.manifest.utterances):
            lines[3:] = ["All are missing. A table's relative paths start at its own folder, or at data.root if given."]
        if any("?" in problem["path"] for problem in missing):
            lines.append("Excel writes ? for letters that a plain CSV cannot hold. Save as CSV UTF-8 or .xlsx.")
        if rows := [each.row or each.path.name for each in self.manifest.unlabelled]:
            noun = "row" if self.manifest.unlabelled[0].row else "file"
            cause = f"{NO_LABEL} (for clustering, data.columns.label=false ignores the column)"
            if self.manifest.for_ratings:
                cause = f"{NO_RATING} for {' or '.join(self.manifest.ratings)}"
            lines.append(f"  {noun}{'s' * (len(rows) > 1)} {listing(rows)}: {cause}")
        if self.clips:
            lines.append("Mend or remove them, or add skip_bad_files=true to go on without them.")
        total = len(self.manifest.utterances) + len(rows)
        raise InputError("\n".join([f"{len(self.causes):,} of {total:,} files cannot be used:", *lines]))

    def cautions(self) -> list[str]:
        return [*self.manifest.notes, *self.confounds, *cautions(self.usable_manifest().utterances, self.overlaps)]


def require_classes(manifest: Manifest, expected: Sequence[str] = ()) -> None:
    labels = manifest.labels
    lost = ", ".join(label for label in expected if label not in labels)
    require(not lost, f"No usable file is left of: {lost}. Mend the files, or leave the label out with data.drop.")
    require(labels, f"The data have no labels. {manifest.advice} `emotion cluster` needs no labels.")
    require(len(labels) > 1, f"The data have only the label '{labels[0]}', and at least two are needed.")
