"""A run's report: one page that needs no network and no script, and whose size does not follow the corpus."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from emotion.evaluation.predictions import Predictions
from emotion.evaluation.wording import common_folder, measure
from emotion.reporting import class_sections, rating_sections, tables
from emotion.reporting.charts import learning_curves
from emotion.reporting.pages import write_page
from emotion.reporting.scatter import Vectors

#: Each kind of target has a template of its name, which fills the frame in `results.html` with these values.
SECTIONS: dict[str, Callable[..., dict[str, Any]]] = {
    "classes": class_sections.sections,
    "ratings": rating_sections.sections,
}


def write_report(
    path: Path,
    *,
    metrics: Mapping[str, Any],
    predictions: Predictions,
    record: Mapping[str, Any],
    curves: Mapping[str, Mapping[int, Sequence[float]]],
    vectors: Vectors,
    cues: object = None,
) -> None:
    """`curves` maps a figure's name and a fold to a value for each epoch; `vectors` has a row for each prediction."""
    write_page(
        path,
        f"{predictions.target}.html",
        metrics=metrics,
        measure=measure(metrics),
        tables=tables,
        record=record,
        curves=learning_curves(curves),
        folder=common_folder(utterance.path for utterance in predictions.utterances),
        cues=cues,
        **SECTIONS[predictions.target](metrics, predictions, vectors),
    )
