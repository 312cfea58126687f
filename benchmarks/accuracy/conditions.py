"""Trains on clean speakers, and tests unheard ones through telephones, in noise and rooms, and at other lengths.

`EMOTION_OVERRIDES` adds overrides to every run, and `EMOTION_ONLY` names some of the corpora.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd

import emotion
from benchmarks.degrading import CONDITIONS, RATE, joined, recordings
from benchmarks.harness import Row, corpus, percents, threads
from emotion.audio import decode
from emotion.data.sources import load_manifest
from emotion.inference.answers import Prediction

CORPORA = os.environ.get("EMOTION_ONLY", "emodb ravdess cremad banglaser nemo emotale").split()
OVERRIDES = os.environ.get("EMOTION_OVERRIDES", "").split()
#: The subset of each corpus, and the groups of its speakers that are tested in turn.
MOST_SPEAKERS, MOST_CLIPS, FOLDS = 18, 1080, 3
JOINED_SECONDS = 10, 29, 120
#: Each model also hears so many clips of every other corpus.
FOREIGN_CLIPS = 100


class Outcomes:
    """The answers of one corpus's models in one condition."""

    def __init__(self) -> None:
        self.truth: list[str] = []
        self.answers: list[Prediction] = []

    def add(self, truth: Iterable[str], answers: Iterable[Prediction]) -> None:
        self.truth.extend(truth)
        self.answers.extend(answers)

    @property
    def right(self) -> pd.Series:
        """A clip that gets no label counts as wrong."""
        return pd.Series([answer.label for answer in self.answers]) == self.truth

    @property
    def uar(self) -> float:
        return self.right.groupby(self.truth).mean().mean()

    @property
    def overconfidence(self) -> float:
        confidence = pd.Series([answer.probabilities.get(answer.label) for answer in self.answers], dtype=float)
        return (confidence - self.right).mean()

    @property
    def unlabelled(self) -> float:
        return mean(answer.label is None for answer in self.answers)

    @property
    def unfamiliar(self) -> float:
        return mean(answer.familiar is False for answer in self.answers)


def run() -> Iterator[Row]:
    results: dict[str, dict[object, Outcomes]] = defaultdict(lambda: defaultdict(Outcomes))
    with tempfile.TemporaryDirectory() as scratch:
        tables = {name: subset(name, Path(scratch)) for name in CORPORA}
        for name, table in tables.items():
            for fold in range(FOLDS):
                recognizer = trained(table[table.fold != fold], Path(scratch, f"{name}{fold}"))
                for condition, truth, clips in tests(table[table.fold == fold], np.random.default_rng(fold)):
                    results[condition][name].add(truth, answers(recognizer, clips))
                sounds = recordings("sounds")
                results["sounds"][name].add([""] * len(sounds), answers(recognizer, sounds))
                for other in tables.keys() - {name}:
                    shared = tables[other][tables[other].label.isin(recognizer.labels)]
                    some = shared.sample(FOREIGN_CLIPS, random_state=fold)
                    results["another corpus"][name, other].add(some.label, answers(recognizer, list(some.samples)))
    yield from rows(results)


def subset(name: str, scratch: Path) -> pd.DataFrame:
    manifest = load_manifest({"kind": name, "path": str(corpus(name))}, scratch)
    speakers = np.random.default_rng(0).permutation(manifest.speakers)[:MOST_SPEAKERS].tolist()
    table = pd.DataFrame(manifest.utterances)[["path", "label", "speaker"]]
    table = table[table.speaker.isin(speakers)].sample(frac=1, random_state=0)[:MOST_CLIPS]
    folds = [speakers.index(speaker) % FOLDS for speaker in table.speaker]
    return table.assign(fold=folds, samples=[decode(path, RATE) for path in table.path])


def trained(table: pd.DataFrame, folder: Path) -> emotion.Recognizer:
    table[["path", "label", "speaker"]].to_csv(f"{folder}.csv", index=False)
    places = f"data.path={folder}.csv", f"cache_dir={folder.parent}", f"hydra.run.dir={folder}"
    return emotion.load(emotion.train("data=table", *places, *OVERRIDES).model_path)


def tests(table: pd.DataFrame, random: np.random.Generator) -> Iterator[tuple[str, Sequence[str], list[np.ndarray]]]:
    for condition, change in CONDITIONS.items():
        yield condition, list(table.label), [change(clip, random) for clip in table.samples]
    groups = table.groupby(["speaker", "label"]).samples.agg(list)
    for seconds in JOINED_SECONDS:
        truth = groups.index.get_level_values("label")
        yield f"joined to {seconds} s", list(truth), [joined(clips, seconds, random) for clips in groups]


def answers(recognizer: emotion.Recognizer, clips: Sequence[np.ndarray]) -> list[Prediction]:
    with threads(1), ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda clip: recognizer.predict(clip, RATE), clips))


def rows(results: dict[str, dict[object, Outcomes]]) -> Iterator[Row]:
    def row(what: str, values: Iterable[float]) -> Row:
        listed = list(values)
        return Row(what, f"{100 * mean(listed):.1f} ({percents(listed)})")

    sounds, foreign, clean = results.pop("sounds"), results.pop("another corpus", {}), results["clean"]
    yield row(f"Clean UAR: mean ({', '.join(CORPORA)})", (each.uar for each in clean.values()))
    for condition, outcomes in results.items():
        if outcomes is not clean:
            yield row(f"{condition}: share of the clean UAR kept", (outcomes[n].uar / clean[n].uar for n in CORPORA))
        yield row(f"{condition}: confidence less accuracy", (each.overconfidence for each in outcomes.values()))
        yield row(f"{condition}: unfamiliar", (each.unfamiliar for each in outcomes.values()))
        yield row(f"{condition}: no label", (each.unlabelled for each in outcomes.values()))
    if foreign:
        pairs = [foreign[pair] for pair in permutations(CORPORA, 2)]
        for what, values in {
            "confidence less accuracy": [each.overconfidence for each in pairs],
            "the same either way, pair by pair": [abs(each.overconfidence) for each in pairs],
            "unfamiliar": [each.unfamiliar for each in pairs],
            "no label": [each.unlabelled for each in pairs],
        }.items():
            yield row(f"another corpus: {what}", np.reshape(values, (len(CORPORA), -1)).mean(1))
    yield row("sounds that get a label", (1 - each.unlabelled for each in sounds.values()))
