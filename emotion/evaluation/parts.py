"""The parts of a result that a comparison also scores alone: each rating and each corpus."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from emotion.evaluation.grouping import rows_by
from emotion.evaluation.predictions import Predictions, RatingPredictions

#: More ratings or corpora do not fit in a table's columns.
MOST_PARTS = 12


class Part(NamedTuple):
    kind: Literal["rating", "corpus"]
    name: str


def parts(seeds: Sequence[Predictions]) -> dict[Part, list[Predictions]]:
    """Each part's predictions, for each seed that tested it. A lone rating or corpus is the whole, and no part."""
    found: dict[Part, list[Predictions]] = defaultdict(list)
    for seed in seeds:
        if isinstance(seed, RatingPredictions):
            for name in seed.labels:
                found[Part("rating", name)].append(seed.only(name))
        for name, rows in rows_by(each.corpus for each in seed.utterances).items():
            found[Part("corpus", name)].append(seed.subset(rows))
    counts = Counter(part.kind for part in found)
    return {part: own for part, own in found.items() if 1 < counts[part.kind] <= MOST_PARTS}
