"""A sweep of 30 settings on EmoDB with shuffled labels: only the score of the search should stay at chance."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import EMOTION, Row, corpus, whole_process
from emotion.data.sources import load_manifest
from emotion.evaluation.wording import percent
from emotion.spreadsheet import read_csv, write_csv

FIXED = ("data=table", "augment=none", "logger=none", "model.bidirectional=false")
#: The sizes give different reservoirs, so that the settings do not all make the same guesses.
SWEPT = ("model.units=1,2,3,4,5,6", "model.shrinkage=0.02,0.1,0.3,0.6,0.9")


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        table, sweep = Path(scratch, "shuffled.csv"), Path(scratch, "sweep")
        manifest = load_manifest({"kind": "emodb", "path": str(corpus("emodb"))}, Path(scratch))
        labels = np.random.default_rng(0).permutation([str(each.label) for each in manifest.utterances])
        lines = ([each.path, label, each.speaker] for each, label in zip(manifest.utterances, labels, strict=True))
        write_csv(table, ["path", "label", "speaker"], lines)
        places = f"data.path={table}", f"cache_dir={scratch}/cache", f"hydra.sweep.dir={sweep}"
        whole_process(*EMOTION, "train", "-m", *FIXED, *SWEPT, *places)
        rows, (search,) = read_csv(sweep / "comparison.csv"), json.loads((sweep / "search.json").read_bytes())

    def scored(what: str, *figures: str | float) -> Row:
        return Row(what, "{} [{}, {}]".format(*(percent(float(figure)) for figure in figures)))

    yield Row("Chance", percent(1 / len(manifest.labels)))
    yield Row(f"The mean test UAR of the {len(rows)} settings", percent(np.mean([float(row["uar"]) for row in rows])))
    yield scored("The search", search["uar"], *search["uar_interval"])
    pooled = max(sorted(rows, key=lambda row: row["run"]), key=lambda row: float(row["validation_uar"]))
    for what, row in {"The best test UAR": rows[0], "The test UAR of the best by pooled validation": pooled}.items():
        yield scored(what, row["uar"], row["uar_low"], row["uar_high"])
    yield Row("The best pooled validation UAR", percent(float(pooled["validation_uar"])))
