"""Finding run folders and reading them back."""

import csv
import json
import math
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from emotion.errors import InputError, require
from emotion.evaluation import wording
from emotion.evaluation.metrics import confusion_matrix, overall
from emotion.evaluation.predictions import ClassPredictions, Predictions

SIGNS_OF_A_RUN = {"metrics.json", "settings.json", "predictions.csv", "tensorboard", ".hydra"}
FIGURES = ["uar", "uar_low", "uar_high", "accuracy", "macro_f1", "calibration_error", "seconds"]


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    #: The data, with whatever keeps the score from being one on real, unheard speakers.
    tested_on: str
    #: Whether the data are synthetic, whether speakers are shared (None: unknown), and whether the audio was heard.
    flags: tuple[bool, bool | None, bool]
    figures: dict[str, float]
    validation_uar: float | None
    settings: dict[str, str]
    predictions: Predictions

    @cached_property
    def audio(self) -> set[tuple[str, str | None]]:
        """The digest and the label of everything tested."""
        labels = (utterance.label for utterance in self.predictions.utterances)
        return set(zip(self.predictions.digests, labels, strict=True))

    @cached_property
    def cuts(self) -> list[tuple[Path, float | None, float | None, str | None]]:
        """The path, the start, the end and the label of each prediction."""
        return [(each.path, each.start, each.end, each.label) for each in self.predictions.utterances]

    @property
    def decoding(self) -> str | None:
        """What its digests depend on besides the files. A saved model's run does not record that."""
        return self.settings.get("frontend.sample_rate", self.settings.get("frontend.kind"))


def find_runs(root: Path) -> tuple[list[Run], dict[str, str]]:
    """The scored runs at any depth under `root`, and why each other run folder was left out."""
    require(root.is_dir(), f"{root} is not a folder.")
    found = [Path(folder) for folder, folders, files in os.walk(root) if SIGNS_OF_A_RUN & {*folders, *files}]
    runs, left_out = [], {}
    for folder in sorted(found, key=_natural_order):
        name = folder.relative_to(root).as_posix()
        try:
            runs.append(_read(folder, name))
        except InputError as error:
            left_out[name] = str(error)
        except FileNotFoundError as error:
            left_out[name] = f"It is damaged: {Path(error.filename).name} is missing."
        except (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
            left_out[name] = f"It is damaged ({type(error).__name__}: {error})."
    return runs, left_out


def _natural_order(folder: Path) -> str:
    """A sweep numbers its folders, and 2 comes before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), str(folder))


def _read(folder: Path, name: str) -> Run:
    require((folder / "metrics.json").exists(), "It has not finished.")
    metrics = json.loads((folder / "metrics.json").read_bytes())
    require("uar" in metrics or not {"nmi", "clusters"} & set(metrics), "It is a clustering, which has no UAR.")
    figures = metrics | dict(zip(["uar_low", "uar_high"], metrics["uar_interval"], strict=True))
    predictions = Predictions.read_csv(folder / "predictions.csv")
    require(_agree(metrics, predictions), "It is damaged: predictions.csv does not give the scores in metrics.json.")
    settings = wording.flattened(json.loads((folder / "settings.json").read_bytes())["settings"])
    if "model_path" in settings:
        # `evaluate` cannot know that speakers are apart, though version 0.1 wrote that they were.
        metrics["shares_speakers"] = metrics["shares_speakers"] or None
    return Run(
        name=name,
        tested_on=wording.tested_on(metrics),
        flags=(metrics["synthetic"], metrics["shares_speakers"], not metrics["is_test"]),
        figures={figure: _finite(figures[figure]) for figure in FIGURES},
        validation_uar=None if metrics["validation_uar"] is None else _finite(metrics["validation_uar"]),
        settings=settings,
        predictions=predictions,
    )


def _agree(metrics: dict[str, Any], predictions: Predictions) -> bool:
    if not isinstance(predictions, ClassPredictions):
        return False
    confusion = confusion_matrix(predictions)
    scores = overall(confusion.diagonal(), confusion.sum(axis=1))
    return all(math.isclose(metrics[name], value) for name, value in scores.items())


def _finite(figure: float) -> float:
    require(math.isfinite(figure), "It is damaged: metrics.json has a figure that is not finite.")
    return figure
