"""The default LSTM's whole cross-validation by speaker."""

from collections.abc import Iterator

from benchmarks.harness import Row, data, duration, percents, train

RUNS = [("emodb", "acoustic"), ("ravdess", "acoustic"), ("emodb", "mfcc"), ("emodb", "lyon")]


def run() -> Iterator[Row]:
    for name, frontend in RUNS:
        metrics, cost = train(*data(name), "model=lstm", f"frontend={frontend}")
        yield Row(f"{name}, {frontend}: UAR", percents([metrics["uar"]]))
        if (name, frontend) == RUNS[0]:
            yield Row("That run's time and peak memory", f"{duration(cost.seconds)}, {cost.peak_gigabytes:.2f} GB")
