"""What the verbs that score a corpus have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from emotion.evaluation.metrics import score
from emotion.evaluation.predictions import Predictions
from emotion.evaluation.report import write_report
from emotion.evaluation.scatter import Vectors
from emotion.training.encoding import EncodedCorpus
from emotion.training.run_folder import RunFolder


@dataclass(frozen=True)
class Run:
    """A finished run. `metrics` is the content of its `metrics.json`."""

    folder: Path
    metrics: dict[str, Any]

    @property
    def model_path(self) -> Path:
        return self.folder / "model.safetensors"


def describe(folder: RunFolder, corpus: EncodedCorpus) -> dict[str, Any]:
    """The part of `metrics.json` that every verb writes."""
    return {
        "data": corpus.manifest.name,
        "synthetic": corpus.manifest.synthetic,
        "skipped": corpus.audit.problems(),
        "seconds": folder.seconds,
    }


def write_results(
    folder: RunFolder,
    corpus: EncodedCorpus,
    tested: Sequence[np.ndarray],
    probabilities: np.ndarray,
    familiar: Sequence[bool | None],
    labels: list[str],
    vectors: Vectors,
    curves: Mapping[str, Mapping[int, Sequence[float]]],
    **facts: Any,
) -> dict[str, Any]:
    """Write the predictions and the report for the utterances tested in each fold, and return the metrics."""
    manifest, rows = corpus.manifest, np.concatenate(tested)
    predictions = Predictions(
        utterances=[manifest.utterances[row] for row in rows],
        labels=labels,
        probabilities=probabilities,
        folds=np.repeat(np.arange(len(tested)), [len(fold) for fold in tested]),
        digests=[corpus.digests[row] for row in rows],
        familiar=familiar,
        **corpus.columns.dependence(rows),
    )
    metrics = score(predictions) | describe(folder, corpus) | facts
    predictions.write_csv(folder.path / "predictions.csv")
    write_report(
        folder.path / "report.html",
        metrics=metrics,
        predictions=predictions,
        record=folder.record,
        curves=curves,
        vectors=lambda shown: vectors(rows[shown]),
    )
    return metrics
