"""How every output words a result, so that the terminal, the report and a comparison say the same."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

# Controls move a terminal's cursor, surrogates and non-characters spoil a file, and the rest break or reorder a line.
HIDDEN_CATEGORIES = {"Cc", "Cs", "Cn", "Zl", "Zp"}
DIRECTION_OVERRIDES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}

ADAPTED = "adapted with the test speakers' unlabelled audio, assuming that each shows several emotions"
ADAPTED_CAVEAT = (
    f"This score is {ADAPTED}. With the saved model, emotion predict does not adapt, so expect another score."
)


def visible(value: object) -> str:
    """Users' text with each character that would act rather than show written as an escape."""
    text = str(value)
    return text if text.isprintable() else "".join(map(_shown, text))


def _shown(character: str) -> str:
    acts = (
        unicodedata.category(character) in HIDDEN_CATEGORIES
        or unicodedata.bidirectional(character) in DIRECTION_OVERRIDES
    )
    return ascii(character)[1:-1] if acts else character


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def decimal(number: float) -> str:
    return f"{number:.3f}"


def figure(number: float) -> str:
    """A number on the user's own scale, to three digits or more."""
    return f"{number:#.3g}" if abs(number) < 99.95 else f"{number:,.0f}"


class Measure(NamedTuple):
    """A target's score: its keys in `metrics.json`, and how it is written."""

    name: str
    meaning: str
    key: str
    interval_key: str
    validation_key: str
    in_per_cent: bool
    #: What it means within one speaker or fold, and how it is set against the raters.
    within: str
    against_raters: str

    def text(self, score: float) -> str:
        return percent(score) if self.in_per_cent else decimal(score)


MEASURES = {
    "classes": Measure(
        name="UAR",
        meaning="unweighted average recall",
        key="uar",
        interval_key="uar_interval",
        validation_key="validation_uar",
        in_per_cent=True,
        within="UAR over the classes that each {} has.",
        against_raters="UAR against the majority of the other raters",
    ),
    "ratings": Measure(
        name="Mean CCC",
        meaning="concordance correlation coefficient, averaged over the ratings",
        key="mean_ccc",
        interval_key="mean_ccc_interval",
        validation_key="validation_ccc",
        in_per_cent=False,
        within="CCC within each {}. It is low where the true ratings vary little.",
        against_raters="CCC against the mean of the other raters",
    ),
}


def measure(metrics: Mapping[str, Any]) -> Measure:
    return MEASURES[metrics.get("target", "classes")]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def common_folder(paths: Iterable[Path]) -> str:
    """The text with which all these paths begin, up to its last separator. The rest of a path identifies its file."""
    prefix = os.path.commonprefix(list(map(str, paths)))  # noqa: RUF071 (`commonpath` refuses two drives)
    return prefix[: prefix.rfind(os.sep) + 1]


def data_name(metrics: Mapping[str, Any]) -> str:
    return f"{metrics['data']} (synthetic)" if metrics["synthetic"] else metrics["data"]


def tested_on(metrics: Mapping[str, Any]) -> str:
    """The data's name with its caveats in brief."""
    shared = {
        True: ", speakers shared between training and test",
        None: ", unknown whether the model has heard these speakers",
        False: "",
    }[metrics["shares_speakers"]]
    heard = "" if metrics["is_test"] else ", not a test: the model was trained on this audio"
    adapted = f", {ADAPTED} (emotion predict does not adapt)" if metrics.get("adapted") else ""
    return f"{data_name(metrics)}{shared}{heard}{adapted}"


def model_name(settings: Mapping[str, Any]) -> str:
    if settings.get("start_from"):
        return f"started from {settings['start_from']}"
    return settings.get("model_path") or f"{settings['model']['kind']} on {settings['frontend']['kind']}"


def score_name(metrics: Mapping[str, Any]) -> str:
    marks = ["not a test"] * (not metrics["is_test"]) + ["adapted"] * metrics.get("adapted", False)
    return measure(metrics).name + (f" ({', '.join(marks)})" if marks else "")


def named_score(metrics: Mapping[str, Any]) -> str:
    return f"{score_name(metrics)} {measure(metrics).text(metrics[measure(metrics).key])}"


def span(ends: Iterable[float], text: Callable[[float], str]) -> str:
    return " to ".join(map(text, ends))


def interval_sentence(metrics: Mapping[str, Any]) -> str:
    ends = span(metrics[measure(metrics).interval_key], measure(metrics).text)
    unit = "speakers" if metrics["interval_resamples"] == "speakers" else "utterances (fewer than two named speakers)"
    return f"95% interval {ends}, resampling {unit}"


def caveats(metrics: Mapping[str, Any]) -> list[str]:
    """Why the score may not tell how the model does on real speakers that it has not heard."""
    found = []
    if not metrics["is_test"]:
        heard, total = metrics["heard"], metrics["predictions"]
        found.append(
            f"Not a test: {heard:,} of these {total:,} utterances were in the model's training data, in some form."
        )
    elif metrics["shares_speakers"] is None:
        found.append(
            "Whether the model has heard these speakers cannot be checked. If it has, expect less on new ones."
        )
    elif metrics["shares_speakers"] and metrics["speakers"]:
        found.append("Speakers are shared between training and test, or may be, so expect less on new speakers.")
    elif metrics["shares_speakers"]:
        found.append("The data name no speakers, so a voice may be in both training and test. Expect less on new ones.")
    if metrics.get("adapted"):
        found.append(ADAPTED_CAVEAT)
    if metrics["synthetic"]:
        found.append("The data are synthetic: this score says nothing about real speech.")
    return found


def plain_notes(metrics: Mapping[str, Any]) -> list[str]:
    """The notes that are not shown as caveats."""
    return [note for note in metrics["notes"] if note != ADAPTED_CAVEAT]


def clusters_sentence(metrics: Mapping[str, Any]) -> str:
    number = "chosen by held-out likelihood" if metrics["held_out_likelihood"] else "given"
    agreement = "" if metrics["nmi"] is None else f" Their NMI with the labels is {metrics['nmi']:.3f}."
    return f"The number of clusters was {number}.{agreement}"
