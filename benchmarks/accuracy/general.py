"""The ready model on corpora that it has not heard: clean, through a telephone, by sex, and with a baseline."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

import emotion
from benchmarks.accuracy.conditions import Outcomes
from benchmarks.degrading import RATE, telephone
from benchmarks.harness import Row, corpus, percents
from emotion.audio import decode
from emotion.data.sources import load_manifest

CORPORA = ("ravdess", "nemo", "emotale")
#: A larger corpus is sampled at random.
MOST_CLIPS = 900
BASELINE_CLIPS = 3


def run(model: str = "general") -> Iterator[Row]:
    recognizer = emotion.load(model)
    results = [measure(recognizer, clips_of(name, recognizer.labels)) for name in CORPORA]

    def row(what: str, values: Iterable[float]) -> Row:
        listed = list(values)
        return Row(what, f"{100 * np.mean(listed):.1f} ({percents(listed)})")

    yield Row(f"Clips of {', '.join(CORPORA)}", ", ".join(str(len(each["clean"].truth)) for each in results))
    for condition in results[0]:
        outcomes = [each[condition] for each in results]
        yield row(f"{condition}: UAR", (each.uar for each in outcomes))
        yield row(f"{condition}: confidence less accuracy", (each.overconfidence for each in outcomes))
    for condition in ("clean", "telephone"):
        yield row(f"{condition}: unfamiliar", (each[condition].unfamiliar for each in results))
        yield row(f"{condition}: no label", (each[condition].unlabelled for each in results))
    yield row("Share of the UAR kept by telephone", (each["telephone"].uar / each["clean"].uar for each in results))
    recalls = [each["clean"].right.groupby(each["clean"].truth).mean() for each in results]
    for label in recognizer.labels:
        yield row(f"Recall of {label}", (each[label] for each in recalls))


def clips_of(name: str, labels: list[str]) -> pd.DataFrame:
    utterances = load_manifest({"kind": name, "path": str(corpus(name)), "keep": labels}).utterances
    rows = [(each.path, each.label, each.speaker, each.extras.get("sex")) for each in utterances]
    table = pd.DataFrame(rows, columns=["path", "label", "speaker", "sex"]).sample(frac=1, random_state=0)[:MOST_CLIPS]
    return table.assign(samples=[decode(path, RATE) for path in table.path]).reset_index(drop=True)


def measure(recognizer: emotion.Recognizer, table: pd.DataFrame) -> dict[str, Outcomes]:
    """A speaker's first neutral clips are their baseline. Both baseline rows are scored on the other clips."""
    random = np.random.default_rng(0)
    table["clean"] = list(recognizer.predict_many(table.samples, RATE))
    table["telephone"] = list(recognizer.predict_many((telephone(clip, random) for clip in table.samples), RATE))
    baselines = table[(table.label == "neutral") & table.clean.map(lambda answer: answer.has_speech)]
    baselines = baselines.groupby("speaker").head(BASELINE_CLIPS)
    others, relative = table.drop(baselines.index), Outcomes()
    for speaker, own in others.groupby("speaker"):
        adapted = recognizer.relative_to(baselines.samples[baselines.speaker == speaker], RATE)
        relative.add(own.label, adapted.predict_many(own.samples, RATE))

    def outcomes(rows: pd.DataFrame, column: str = "clean") -> Outcomes:
        found = Outcomes()
        found.add(rows.label, rows[column])
        return found

    return {
        "clean": outcomes(table),
        "telephone": outcomes(table, "telephone"),
        **{sex: outcomes(rows) for sex, rows in table.groupby("sex")},
        "without the baseline": outcomes(others),
        "with the baseline": relative,
    }
