"""Predictions and run folders with known properties, made without a model."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from emotion.data.manifest import Utterance
from emotion.evaluation.metrics import score
from emotion.evaluation.predictions import ClassPredictions, RatingPredictions

EMOTIONS = ["anger", "boredom", "disgust", "fear", "happiness", "neutral", "sadness"]
AWKWARD = ["<script>alert(1)</script>", "=1+1", "[red]", "$x^$", "愤怒", "\x1b[2Jx", ":smile:"]


def made_up(rows=200, labels=EMOTIONS, speakers=10, skill=2.0, spread=0.5, seed=0, audio="a"):
    """The audio and its labels follow from the sizes and `audio`; `seed` changes only the answers."""
    generator = np.random.default_rng(seed)
    names = [f"{index:02}" for index in range(speakers)] if isinstance(speakers, int) else speakers
    names = names or [None]
    speaker = np.arange(rows) % len(names)
    truth = np.arange(rows) // len(names) % len(labels)
    logits = generator.normal(size=(rows, len(labels)))
    logits[np.arange(rows), truth] += skill + spread * generator.normal(size=len(names))[speaker]
    probabilities = np.exp(2 * logits) / np.exp(2 * logits).sum(axis=1, keepdims=True)
    utterances = [
        Utterance(Path(f"/corpus/{labels[truth[row]]}-{row}.wav"), labels[truth[row]], names[speaker[row]])
        for row in range(rows)
    ]
    digests = [f"{audio}{row}" for row in range(rows)]
    return ClassPredictions(utterances, list(labels), probabilities.astype(np.float32), speaker % 10, digests)


def rated(rows=200, names=("arousal", "valence"), speakers=10, noise=0.6, seed=0, audio="a"):
    """The true ratings follow from the sizes; `seed` changes only the answers."""
    truth = np.random.default_rng(rows).normal(3, 0.8, (rows, len(names))).round(2)
    generator, speaker = np.random.default_rng([seed, 1]), np.arange(rows) % speakers
    errors = generator.normal(size=truth.shape) + 0.5 * generator.normal(size=(speakers, len(names)))[speaker]
    utterances = [
        Utterance(Path(f"/corpus/{row}.wav"), speaker=f"{speaker[row]:02}", ratings=tuple(truth[row].tolist()))
        for row in range(rows)
    ]
    digests = [f"{audio}{row}" for row in range(rows)]
    return RatingPredictions(utterances, list(names), truth + noise * errors, speaker % 10, digests)


def with_fields(predictions, **columns):
    """With some fields of the utterances replaced. A column that is too short repeats."""
    utterances = [
        replace(each, **{name: column[row % len(column)] for name, column in columns.items()})
        for row, each in enumerate(predictions.utterances)
    ]
    return replace(predictions, utterances=utterances)


def answered(truth, predicted, labels="012", speakers=None):
    utterances = [
        Utterance(Path(f"{row}.wav"), labels[index], speakers and speakers[row]) for row, index in enumerate(truth)
    ]
    digests = [f"a{row}" for row in range(len(truth))]
    return ClassPredictions(
        utterances, list(labels), np.eye(len(labels))[predicted], np.zeros(len(truth), int), digests
    )


def metrics_of(predictions, by=(), **changes):
    context = {
        "data": "emodb",
        "device": "cpu",
        "synthetic": False,
        "protocol": "10 folds, one speaker left out",
        "shares_speakers": False,
        "is_test": True,
        "heard": 0,
        "notes": [],
        "skipped": [],
        "validation_uar": None,
        "validation_ccc": None,
        "adapted": False,
        "seconds": 4.2,
    }
    return score(predictions, by) | context | changes


def record_of(**changes):
    settings = {
        "data": {"kind": "emodb", "path": "/corpus"},
        "frontend": {"kind": "acoustic", "hop": 0.01},
        "model": {"kind": "meslin", "units": 64, "leak_rates": [1, 0.3, 0.08]},
        "protocol": {"kind": "speakers"},
        "seed": 0,
        "cache_dir": "/cache",
    }
    return {
        "settings": settings | changes,
        "command": "emotion train data=emodb",
        "versions": {"emotion": "0.1.0", "torch": "2.11.0"},
    }


def write_run(folder, predictions, settings=None, **changes):
    predictions.write_csv(folder / "predictions.csv")
    (folder / "settings.json").write_text(json.dumps(record_of(**settings or {})))
    (folder / "metrics.json").write_text(json.dumps(metrics_of(predictions, **changes)))
