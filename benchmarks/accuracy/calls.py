"""Whether `predict --summary` ranks the calls with angry turns first: `python -m benchmarks.accuracy.calls [MODEL]`.

Each call has two speakers of one corpus, one on each channel, who take turns. In half of the calls, three turns of one
party are angry. A call's score is that of its higher channel. The model must not have heard the corpora here.
"""

import argparse
import io
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from numpy.random import Generator
from scipy.signal import resample_poly
from sklearn.metrics import roc_auc_score

from benchmarks.degrading import RATE, telephone
from benchmarks.harness import EMOTION, Row, corpus, whole_process
from emotion.audio import decode
from emotion.data.sources import load_manifest

CORPORA, CALLS_EACH, SEED = ("ravdess", "nemo", "emotale"), 20, 0
SPEECH_SECONDS, PAUSE_SECONDS = 40, (0.3, 1.5)
#: How often a turn that is not angry has each emotion.
OTHER_TURNS = {"neutral": 0.7, "happiness": 0.15, "sadness": 0.15}
#: So many of one party's first turns are angry.
ANGRY_TURNS, AMONG_FIRST = 3, 5
#: The hiss of a line, in decibels under its speech.
HISS = 35

#: One speaker's recordings, by emotion.
Takes = Mapping[str, Sequence[Path]]


def run(model: str = "general") -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        calls = write_calls(Path(folder), CORPORA)
        summary = answers(model, folder, "--channel", "each", "--summary")
        plain = answers(model, folder)
    yield Row("Calls; those with angry turns", f"{len(calls)}; {calls.angry.sum()}")
    yield Row("Seconds of speech; those found", f"{calls.speech.sum():,.0f}; {summary.speech_seconds.sum():,.0f}")
    for what, table, column in [
        ("the summary's", summary, "mean_anger"),
        ("the summary's", summary, "peak_anger"),
        ("the summary's", summary, "share_anger"),
        ("plain predict's", plain, "p_anger"),
    ]:
        calls["score"] = table.groupby("path")[column].max().fillna(0)
        each = ", ".join(f"{name} {roc_auc_score(own.angry, own.score):.2f}" for name, own in calls.groupby("corpus"))
        yield Row(f"AUC by {what} {column}", f"{auc(calls)} ({each})")


def answers(model: str, folder: str, *options: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(whole_process(*EMOTION, "predict", model, folder, *options, "--csv").output))


def auc(calls: pd.DataFrame) -> str:
    """With a 95% bootstrap interval over calls, which takes no account of the speakers that they share."""
    random = np.random.default_rng(SEED)
    draws = (calls.groupby("angry").sample(frac=1, replace=True, random_state=random) for _ in range(500))
    low, high = np.quantile([roc_auc_score(draw.angry, draw.score) for draw in draws], [0.025, 0.975])
    return f"{roc_auc_score(calls.angry, calls.score):.3f} [{low:.2f}, {high:.2f}]"


def write_calls(folder: Path, corpora: Sequence[str]) -> pd.DataFrame:
    """By each call's path: its corpus, whether it has angry turns, and its seconds of speech."""
    random, calls = np.random.default_rng(SEED), {}
    for name in corpora:
        speakers = speakers_of(name)
        for number in range(CALLS_EACH):
            parties = [speakers[index] for index in random.choice(len(speakers), 2, replace=False)]
            spoken = list(turns(parties, angry := bool(number % 2), random))
            path = folder / f"{name}-{number:02}.wav"
            soundfile.write(path, on_two_lines(spoken, random), RATE // 2, "ULAW")
            calls[str(path)] = {"corpus": name, "angry": angry, "speech": sum(map(len, spoken)) / RATE}
    return pd.DataFrame.from_dict(calls, orient="index")


def speakers_of(name: str) -> list[Takes]:
    takes: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for each in load_manifest({"kind": name, "path": str(corpus(name))}).utterances:
        takes[each.speaker][each.label].append(each.path)
    return [own for _, own in sorted(takes.items()) if own.keys() >= {"anger", *OTHER_TURNS}]


def turns(parties: Sequence[Takes], angry: bool, random: Generator) -> Iterator[np.ndarray]:
    """The parties speak alternately. A take recurs only once the speaker's others of its emotion are used up."""
    angry_turns = 2 * random.choice(AMONG_FIRST, ANGRY_TURNS * angry, replace=False) + random.integers(2)
    takes = [
        {label: itertools.cycle(random.permutation(sorted(own[label]))) for label in sorted(own)} for own in parties
    ]
    turn, seconds = 0, 0.0
    while seconds < SPEECH_SECONDS or turn < 2 * AMONG_FIRST:
        label = "anger" if turn in angry_turns else random.choice([*OTHER_TURNS], p=[*OTHER_TURNS.values()])
        yield (clip := trimmed(decode(next(takes[turn % 2][label]), RATE)))
        turn, seconds = turn + 1, seconds + len(clip) / RATE


def trimmed(clip: np.ndarray) -> np.ndarray:
    """Without the frames of 20 ms at either end that are 35 dB under the loudest."""
    size = RATE // 50
    levels = clip[: len(clip) // size * size].reshape(-1, size).std(1)
    loud = np.flatnonzero(levels > levels.max() * 10 ** (-35 / 20))
    return clip[loud[0] * size : (loud[-1] + 1) * size]


def on_two_lines(spoken: Sequence[np.ndarray], random: Generator) -> np.ndarray:
    """[samples, 2] at 8 kHz. Every turn has one level, so that loudness does not give anger away."""
    parts = []
    for turn, clip in enumerate(spoken):
        own = np.pad(clip / clip.std(), (round(random.uniform(*PAUSE_SECONDS) * RATE), 0))
        parts.append(np.outer(np.eye(2)[turn % 2], own))
    lines = np.concatenate([*parts, np.zeros((2, RATE))], axis=1)
    lines += random.normal(0, 10 ** (-HISS / 20), lines.shape)
    return np.stack([resample_poly(telephone(line, random), 1, 2) for line in lines], axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="general", metavar="MODEL")
    for row in run(parser.parse_args().model):
        print(f"| {row.what} | {row.ours} |")
