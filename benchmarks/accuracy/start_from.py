"""What 40 labelled clips of a new corpus gain with `start_from`, on that corpus's other speakers.

`python -m benchmarks.accuracy.start_from --help` lists the choices of the starting model, the corpora and the cache.
"""

import argparse
import csv
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import torch

import emotion
from benchmarks.harness import Row, corpus, percents
from emotion.data.manifest import Utterance
from emotion.data.sources import load_manifest
from emotion.inference.model_file import load_model
from emotion.pipeline.pipeline import Pipeline
from emotion.training import SpeechDataModule
from emotion.training.corpus import EncodedCorpus
from emotion.training.encoding import Preprocessing
from emotion.training.scoring import score_examples

CORPORA = ("ravdess", "nemo", "emotale")
LABELS = ["anger", "happiness", "neutral", "sadness"]
CLIPS, MOST_TESTED, DRAWS = 40, 300, 3


def run(
    start: str = "general", corpora: Sequence[str] = CORPORA, draws: int = DRAWS, cache: Path | None = None
) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        means = []
        for name in corpora:
            figures = np.array([*measure(start, name, draws, cache or Path(scratch, "cache"), Path(scratch, name))])
            means.append(figures.mean(0))
            yield from rows(name, means[-1])
            yield Row(f"{name}: UAR with start_from, each draw", percents(figures[:, 0]))
        yield from rows("Mean", np.mean(means, 0))


def rows(name: str, figures: np.ndarray) -> Iterator[Row]:
    together, old, new = figures[:3]
    gain = f"{100 * (together - max(old, new)):+.1f} points"
    yield Row(f"{name}: UAR; the starting model alone, a new one", percents([together]), percents([old, new]), gain)
    yield Row(f"{name}: accuracy, mean confidence, share familiar", percents(figures[3:]))


def measure(start: str, name: str, draws: int, cache: Path, folder: Path) -> Iterator[list[float]]:
    """For each draw: the three models' UAR, and the first one's accuracy, confidence and share of familiar clips."""
    manifest = load_manifest({"kind": name, "path": str(corpus(name)), "keep": LABELS}, cache)
    random = np.random.default_rng(0)
    labelled = random.permutation(manifest.speakers)[: round(len(manifest.speakers) / 3)].tolist()
    pool = [each for each in manifest.utterances if each.speaker in labelled]
    others = [each for each in manifest.utterances if each.speaker not in labelled]
    tested = replace(manifest, utterances=tuple(drawn(others, MOST_TESTED, random)))

    old = load_model(Path(start)).pipeline.requires_grad_(False)
    with closing(SpeechDataModule(tested, old, preprocessing=Preprocessing(), cache_dir=cache)) as test:
        for draw in range(draws):
            table = write_table(folder / f"{draw}.csv", drawn(pool, CLIPS, random))
            figures = []
            for number, words in enumerate([[f"start_from={start}"], same_encoder(old)]):
                places = f"data.path={table}", f"cache_dir={cache}", f"hydra.run.dir={folder}/{draw}_{number}"
                trained = emotion.train("data=table", "logger=none", *places, *words)
                figures.append(scores(load_model(trained.model_path).pipeline, test.corpus))
            yield [figures[0][0], scores(old, test.corpus)[0], figures[1][0], *figures[0][1:]]


def drawn(utterances: Sequence[Utterance], count: int, random: np.random.Generator) -> list[Utterance]:
    """As many of each label."""
    shuffled = [utterances[index] for index in random.permutation(len(utterances))]
    by_label = ([each for each in shuffled if each.label == label] for label in LABELS)
    return [each for own in by_label for each in own[: count // len(LABELS)]]


def write_table(path: Path, utterances: Sequence[Utterance]) -> Path:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = ((each.path, each.label, each.speaker) for each in utterances)
        csv.writer(file).writerows([("path", "label", "speaker"), *lines])
    return path


def same_encoder(pipeline: Pipeline) -> list[str]:
    """The overrides of a plain run on a pipeline's preparation, front end and encoder."""
    settings = pipeline.settings
    if [*pipeline.frontend.parameters()]:
        raise SystemExit("A plain run cannot have a fine-tuned model's encoder.")
    values = {f"frontend.{name}": value for name, value in settings["frontend"].items() if name != "kind"}
    values |= {f"model.{name}": settings["model"][name] for name in pipeline.model.encoder_settings}
    values |= {"prepare.level": settings["level"], "prepare.voiced_parts": bool(settings["voiced_parts"])}
    words = [f"{name}={value}" for name, value in values.items() if value is not None]
    return [f"frontend={settings['frontend']['kind']}", f"seed={settings['seed']}", *words]


def scores(pipeline: Pipeline, test: EncodedCorpus) -> list[float]:
    """UAR, accuracy, mean confidence and the share of familiar clips, over the four labels."""
    raw = score_examples(pipeline, test.examples(test.everything), torch.device("cpu")).raw_predictions(pipeline)
    logits = raw.logits[:, [pipeline.labels.index(label) for label in LABELS]]
    truth = np.array([LABELS.index(each.label or "") for each in test.manifest.utterances])
    right, confidence = logits.argmax(1) == truth, torch.from_numpy(logits).softmax(1).amax(1)
    uar = np.mean(np.bincount(truth, right) / np.bincount(truth))
    return [float(uar), float(right.mean()), float(confidence.mean()), raw.flags.count(True) / len(truth)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy.start_from", description=__doc__)
    parser.add_argument("start", nargs="?", default="general", metavar="MODEL")
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    parser.add_argument("--draws", type=int, default=DRAWS)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the encodings for later runs")
    for row in run(**vars(parser.parse_args())):
        print("|", " | ".join(astuple(row)), "|", flush=True)
