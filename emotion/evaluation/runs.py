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
from emotion.evaluation.flat_settings import flattened
from emotion.evaluation.metrics import brief
from emotion.evaluation.predictions import Predictions
from emotion.evaluation.run_settings import Settings, unused_settings

SIGNS_OF_A_RUN = {"metrics.json", "settings.json", "predictions.csv", "tensorboard", ".hydra"}
#: Those of `metrics.json` that a comparison repeats beside the score, where a run has them.
OTHER_FIGURES = ["accuracy", "macro_f1", "calibration_error", "seconds"]
#: A sweep names a job's folder by its number and its overrides, as in `3_frontend=mfcc,model=lstm`.
SWEEP_JOB = re.compile(r"((?:.*/)?\d+_)([^/]+=[^/]*)")


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    measure: wording.Measure
    data: str
    model: str
    #: The data, with whatever keeps the score from being one on real, unheard speakers, in brief and in sentences.
    tested_on: str
    caveats: list[str]
    #: Whether the data are synthetic, whether speakers are shared (None: unknown), and whether the audio was heard.
    flags: tuple[bool, bool | None, bool]
    #: This caveat is apart from the others, since runs with and without it are ranked together.
    adapted: bool
    protocol: str
    score: float
    interval: list[float]
    figures: dict[str, float]
    #: On all the folds' validation data together, and on each fold's own. The second is empty where not recorded.
    validation: float | None
    validation_by_fold: list[float | None]
    #: As recorded, with `code` for the digest or the version of the source code, and a list of corpora as typed.
    settings: Settings
    unused: set[str]
    data_digest: str | None
    predictions: Predictions

    @property
    def seed(self) -> str | None:
        """The run's seed. None for a run of `evaluate`, which learns nothing."""
        return None if "model_path" in self.settings else self.settings.get("seed")

    @cached_property
    def truth(self) -> list[tuple]:
        """The ratings or the label of each prediction."""
        return [each.ratings or (each.label,) for each in self.predictions.utterances]

    @cached_property
    def audio(self) -> set[tuple[str, tuple]]:
        """The digest and the truth of everything tested."""
        return set(zip(self.predictions.digests, self.truth, strict=True))

    @cached_property
    def tested_classes(self) -> set[str | None]:
        return {each.label for each in self.predictions.utterances}

    @cached_property
    def cuts(self) -> list[tuple]:
        """The path, the channel, the start, the end and the truth of each prediction."""
        pairs = zip(self.predictions.utterances, self.truth, strict=True)
        return [(each.path, each.channel, each.start, each.end, truth) for each, truth in pairs]

    @property
    def decoding(self) -> str | None:
        """What its digests depend on besides the files. A saved model's run does not record that."""
        return self.settings.get("frontend.sample_rate", self.settings.get("frontend.kind"))

    @property
    def short_name(self) -> str:
        """The folder's name or, for a sweep's job, its number, as in `3_*`."""
        return f"{job[1]}*" if (job := SWEEP_JOB.fullmatch(self.name)) else self.name

    @property
    def swept(self) -> Settings:
        """The overrides in the name of a sweep's job."""
        return dict(re.findall(r"([^,=]+)=([^,]*)", job[2])) if (job := SWEEP_JOB.fullmatch(self.name)) else {}


def find_runs(root: Path) -> tuple[list[Run], dict[str, str]]:
    """The scored runs at any depth under `root`, and why each other run folder was left out."""
    require(root.is_dir(), f"{root} is not a folder.")
    found = [Path(folder) for folder, folders, files in os.walk(root) if SIGNS_OF_A_RUN & {*folders, *files}]
    runs, left_out = [], {}
    for folder in sorted(found, key=natural_order):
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


def natural_order(folder: Path) -> str:
    """A sort key under which a sweep's folder 2 comes before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), str(folder))


def _read(folder: Path, name: str) -> Run:
    require((folder / "metrics.json").exists(), "It has not finished.")
    metrics = json.loads((folder / "metrics.json").read_bytes())
    require("uar" in metrics or not {"nmi", "clusters"} & set(metrics), "It is a clustering, which has no UAR.")
    measure, predictions = wording.measure(metrics), Predictions.read_csv(folder / "predictions.csv")
    require(_agree(metrics, predictions), "It is damaged: predictions.csv does not give the scores in metrics.json.")
    record = json.loads((folder / "settings.json").read_bytes())
    settings = flattened(record["settings"])
    settings["code"] = str(record.get("source_digest", ""))[:7] or str(record["versions"]["emotion"])
    if settings.get("data.kind") == "several":
        settings["data.kind"] = f"[{','.join(record['settings']['data']['corpora'])}]"
    if "start_digest" in record:
        # One path may hold several models in turn.
        settings["start_digest"] = record["start_digest"][:7]
    if "model_path" in settings:
        # `evaluate` cannot know that speakers are apart, though version 0.1 wrote that they were.
        metrics["shares_speakers"] = metrics["shares_speakers"] or None
    by_fold = [_finite_or_none(score) for score in metrics.get("validation_by_fold", [])]
    require(
        not by_fold or set(predictions.folds.tolist()) <= set(range(len(by_fold))),
        "It is damaged: validation_by_fold in metrics.json lacks a fold.",
    )
    low, high = map(_finite, metrics[measure.interval_key])
    return Run(
        name=name,
        measure=measure,
        data=wording.data_name(metrics),
        model=wording.model_name(record["settings"]),
        tested_on=wording.tested_on(metrics | {"adapted": False}),
        caveats=wording.caveats(metrics | {"adapted": False}),
        flags=(metrics["synthetic"], metrics["shares_speakers"], not metrics["is_test"]),
        adapted=bool(metrics.get("adapted")),
        protocol=str(metrics["protocol"]),
        score=metrics[measure.key],
        interval=[low, high],
        figures={figure: _finite(metrics[figure]) for figure in OTHER_FIGURES if figure in metrics},
        validation=_finite_or_none(metrics[measure.validation_key]),
        validation_by_fold=by_fold,
        settings=settings,
        unused=unused_settings(metrics["notes"]),
        data_digest=record.get("data_digest"),
        predictions=predictions,
    )


def _agree(metrics: dict[str, Any], predictions: Predictions) -> bool:
    """Whether the predictions give the recorded scores, apart from the rounding of ratings to text."""
    scores = {name: value for name, value in brief(predictions).items() if not isinstance(value, dict)}
    return all(math.isclose(metrics[name], value, abs_tol=1e-6) for name, value in scores.items())


def _finite(figure: float) -> float:
    require(math.isfinite(figure), "It is damaged: metrics.json has a figure that is not finite.")
    return figure


def _finite_or_none(figure: float | None) -> float | None:
    return None if figure is None else _finite(figure)
