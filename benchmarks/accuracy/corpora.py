"""The default system's score and calibration on the whole of each of six corpora."""

from collections.abc import Iterator
from statistics import mean

from benchmarks.accuracy.conditions import CORPORA
from benchmarks.harness import Row, data, percents, train


def run() -> Iterator[Row]:
    scores = []
    for name in CORPORA:
        metrics, _ = train(*data(name))
        scores.append(metrics["uar"])
        yield Row(f"{name}: UAR; calibration error", f"{percents(scores[-1:])}; {metrics['calibration_error']:.3f}")
    yield Row("Mean UAR", f"{100 * mean(scores):.2f}")
