"""The cochlear paper's comparison of MFCCs and the cochleagram on EmoDB, with 3 of its 20 splits."""

from collections.abc import Iterator

from benchmarks.harness import Row, scorer
from benchmarks.papers.paper_meslin import result_rows


def run() -> Iterator[Row]:
    with scorer("emodb") as metrics:
        for experiment in ("paper_lstm_mfcc", "paper_lstm_lyon"):
            yield from result_rows(experiment, metrics(f"experiment={experiment}", "protocol.repeats=3"))
