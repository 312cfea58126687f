"""A run's result in the forms that loggers take."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from emotion.evaluation import wording
from emotion.evaluation.flat_settings import as_text, dotted
from emotion.reporting.charts import confusion_image

SCORES = ("uar", "accuracy", "macro_f1", "calibration_error", "mean_ccc")
SCORES_BY_RATING = ("ccc", "pearson", "rmse")


def scores(metrics: Mapping[str, Any]) -> dict[str, float]:
    found = {f"test/{name}": metrics[name] for name in SCORES if name in metrics}
    for name in SCORES_BY_RATING:
        found |= {f"test/{name}/{wording.visible(rating)}": value for rating, value in metrics.get(name, {}).items()}
    for corpus in metrics["corpora"]:
        key = wording.measure(metrics).key
        found[f"test/{key}_by_corpus/{wording.visible(corpus['corpus'])}"] = corpus[key]
    validation = wording.measure(metrics).validation_key
    return found if metrics[validation] is None else found | {f"selection/{validation}": metrics[validation]}


def columns(metrics: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings and the caveats. Numbers stay numbers, so that their columns can be sorted and plotted."""
    found = {name: value if type(value) in (int, float) else as_text(value) for name, value in dotted(settings).items()}
    caveats = {name: metrics[name] for name in ("synthetic", "shares_speakers", "adapted")}
    return found | caveats | {"tested_on": wording.visible(wording.tested_on(metrics))}


def images(metrics: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {"test/confusion": confusion_image(metrics)} if "confusion" in metrics else {}
