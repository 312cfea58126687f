"""What a change of corpus costs: each default model on the other corpus, over the labels that they share."""

import tempfile
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

from benchmarks.harness import Row, data, percents, train


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for source, target in permutations(("emodb", "ravdess")):
            folder = Path(scratch, source)
            train(*data(source), folder=folder)
            metrics, _ = train(str(folder / "model.safetensors"), *data(target), verb="evaluate")
            what = f"{source} to {target}, {len(metrics['labels'])} classes: UAR (95% interval)"
            yield Row(what, f"{percents([metrics['uar']])} ({percents(metrics['uar_interval'])})")
