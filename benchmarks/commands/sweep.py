"""Six jobs over settings of the head, with a warm cache, against one run on RAVDESS with an empty cache."""

import tempfile
from collections.abc import Iterator

from benchmarks.harness import EMOTION, Row, data, duration, train, whole_process

HEADS = ("model.shrinkage=0.4,0.6,0.8", "model.priors=equal,observed")


def run() -> Iterator[Row]:
    # Compiles the kernels, as the first run after installing does.
    train("data=demo")
    with tempfile.TemporaryDirectory() as scratch:
        settings = (*data("ravdess"), f"cache_dir={scratch}/cache")
        _, cold = train(*settings)
        sweep = whole_process(*EMOTION, "train", "-m", *settings, *HEADS, f"hydra.sweep.dir={scratch}/sweep")
    ratio = f"{sweep.seconds / cold.seconds:.2f} times as long"
    yield Row("Six warm jobs, beside one cold run", duration(sweep.seconds), duration(cold.seconds), ratio)
