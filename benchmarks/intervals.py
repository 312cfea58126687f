"""How often the 95% intervals hold the truth, and how wide they are, on simulated runs."""

import itertools
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row
from tests.evaluation.simulated import Study, coverage

RUNS = 500
SPEAKERS = (2, 3, 4, 6, 10, 24)
#: Clips of each speaker, classes, the median speaker's accuracy, the spread of speakers' logits, and unequal shares.
GRID = list(itertools.product((6, 60), (2, 6), (0.4, 0.7, 0.95), (0.0, 0.7, 1.5), (False, True)))


def run() -> Iterator[Row]:
    for speakers in SPEAKERS:
        results = np.array([coverage(Study(speakers, *rest), RUNS, seed) for seed, rest in enumerate(GRID)])
        for name, (held, width) in zip(("UAR", "difference"), results.transpose(1, 2, 0), strict=True):
            yield Row(
                f"{speakers} speakers, {name}: lowest and mean coverage; median width against an oracle's",
                f"{100 * held.min():.1f}%, {100 * held.mean():.1f}%; {np.median(width):.2f}×",
            )
