"""The MESLiN paper's Table 1 and its confusion matrix, under its protocol, on EmoDB."""

from collections.abc import Iterator
from typing import Any

from benchmarks.harness import Row, percents, scorer

ON_FRAMES = "frontend=rasta_plp", "protocol=kfold", "augment=none"
SYSTEMS = {
    "MESLiN to the letter": ["experiment=paper_meslin_literal"],
    "MESLiN, able to learn": ["experiment=paper_meslin"],
    **{name: [f"model={name}", *ON_FRAMES] for name in ("nearest_neighbor", "mlp", "svm", "adaboost")},
    "The default": ["protocol=kfold"],
}


def run() -> Iterator[Row]:
    with scorer("emodb") as metrics:
        for system, overrides in SYSTEMS.items():
            yield from result_rows(system, metrics(*overrides))


def result_rows(system: str, metrics: dict[str, Any]) -> Iterator[Row]:
    yield Row(f"{system}: accuracy, UAR", percents([metrics["accuracy"], metrics["uar"]]))
    for label, counts in zip(metrics["labels"], metrics["confusion"], strict=True):
        yield Row(f"… {label} was taken for each class", " ".join(map(str, counts)))
