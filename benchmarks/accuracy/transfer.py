"""What a change of corpus costs, over the labels that the corpora share, with the default pooling and the plain one."""

import tempfile
from collections.abc import Iterator
from itertools import permutations, product
from pathlib import Path
from statistics import mean

from benchmarks.harness import Row, data, percents, train

SEEDS = range(3)


def run() -> Iterator[Row]:
    for pooling, (source, target) in product(("views", "mean_deviation"), permutations(("emodb", "ravdess"))):
        own, other = zip(
            *(scores(source, target, f"model.pooling={pooling}", f"seed={seed}") for seed in SEEDS), strict=True
        )
        for tested, uars in (source, own), (target, other):
            yield Row(
                f"{pooling}, {source} to {tested}: UAR, seeds 0–2", f"{percents([mean(uars)])} ({percents(uars)})"
            )


def scores(source: str, target: str, *overrides: str) -> tuple[float, float]:
    """The UAR of cross-validation on the source, and of its final model on the target."""
    with tempfile.TemporaryDirectory() as scratch:
        own, _ = train(*data(source), *overrides, folder=Path(scratch))
        other, _ = train(f"{scratch}/model.safetensors", *data(target), verb="evaluate")
    return own["uar"], other["uar"]
