"""How often the 95% intervals hold the truth, and how wide they are, on simulated runs."""

import itertools
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row
from tests.evaluation.simulated import RatingStudy, Study, coverage, rating_coverage

RUNS = 500
SPEAKERS = (2, 3, 4, 6, 10, 24)
#: Clips of each speaker, classes, the median speaker's accuracy, the spread of speakers' logits, and unequal shares.
GRID = list(itertools.product((6, 60), (2, 6), (0.4, 0.7, 0.95), (0.0, 0.7, 1.5), (False, True)))
#: Clips of each speaker, the CCC, and the shares of the truth's and of the errors' variance that lie between speakers.
RATING_GRID = list(itertools.product((6, 50), (0.3, 0.85), ((0, 0), (0.1, 0.5), (0.5, 0.2), (0.5, 0.5))))


def run() -> Iterator[Row]:
    for speakers in SPEAKERS:
        results = [coverage(Study(speakers, *rest), RUNS, seed) for seed, rest in enumerate(GRID)]
        yield from _rows(f"{speakers} speakers, UAR", results)
        yield from rating_rows(speakers)


def rating_rows(speakers: int) -> Iterator[Row]:
    results = [
        rating_coverage(RatingStudy(speakers, clips, ccc, *shares, unequal=seed % 3 == 0), RUNS, seed)
        for seed, (clips, ccc, shares) in enumerate(RATING_GRID)
    ]
    yield from _rows(f"{speakers} speakers, CCC", results)


def _rows(score: str, results: list[np.ndarray]) -> Iterator[Row]:
    for name, (held, width) in zip((score, f"{score} difference"), np.transpose(results, (1, 2, 0)), strict=True):
        yield Row(
            f"{name}: lowest and mean coverage; median width against an oracle's",
            f"{100 * held.min():.1f}%, {100 * held.mean():.1f}%; {np.median(width):.2f}×",
        )
