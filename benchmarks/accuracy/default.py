"""The default system beside openSMILE ComParE and a linear SVM: score, calibration, time and memory."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

from benchmarks.harness import Row, corpus, data, percents, speed_row, train, whole_process

PEER = Path(__file__).parents[1] / "peers" / "compare_svm.py"
SEEDS = range(3)


def run() -> Iterator[Row]:
    # Compiles the kernels, as the first run after installing does.
    train("data=demo")
    for name in ("emodb", "ravdess"):
        peer = whole_process(sys.executable, PEER, name, corpus(name))
        metrics, costs = zip(*(train(*data(name), f"seed={seed}") for seed in SEEDS), strict=True)
        scores, errors = ([each[figure] for each in metrics] for figure in ("uar", "calibration_error"))
        yield Row(
            f"{name}: UAR, mean of seeds 0–2", f"{100 * mean(scores):.1f} ({percents(scores)})", peer.output.strip()
        )
        yield Row(f"{name}: calibration error", ", ".join(f"{error:.3f}" for error in errors))
        yield speed_row(f"{name}: whole run, empty cache", median(cost.seconds for cost in costs), peer.seconds)
        yield Row(f"{name}: peak memory", f"{max(cost.peak_gigabytes for cost in costs):.2f} GB")
