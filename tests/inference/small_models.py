"""Small models on generated voices, fitted without a run."""

from functools import cache

import numpy as np
import pytest
import torch

from emotion.data.voice import Voice, speak
from emotion.inference.lengths import Lengths
from emotion.inference.recognizer import Recognizer
from emotion.models.base import Examples
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad

RATE = 16000
#: Sentences with pauses, which a model of `fitted` cuts into pieces.
LONG = np.concatenate([np.pad(speak(Voice(pitch=110 + 25 * n), 0.8 + 0.1 * n, n), (0, 9000)) for n in range(6)])


@torch.no_grad()
def fitted(voices, truth, names, frontend="acoustic", units=8, **settings):
    """A recogniser that takes any sound, and the examples that it learned from."""
    truth = torch.as_tensor(truth)
    target = "ratings" if truth.is_floating_point() else "classes"
    model = {"kind": "meslin", "units": units}
    pipeline = Pipeline(labels=names, frontend={"kind": frontend}, model=model, target=target, **settings).eval()
    clips = [torch.from_numpy(speak(voice, 0.8, seed)) for seed, voice in enumerate(voices)]
    embeddings, steps = pipeline.encode(*pipeline.trim(*pad(clips)))
    pipeline.target.learn(truth, pipeline.model.recipe)
    owners = torch.arange(len(embeddings))
    list(pipeline.model.fit(Examples(list(embeddings), steps, pipeline.target.standardised(truth), owners)))
    if target == "classes":
        pipeline.temperature.fill_(pipeline.target.initial_temperature(pipeline.model(embeddings, steps), truth))
        pipeline.familiarity.shortness.fill_(0.5)
    else:
        pipeline.target.gain.fill_(0.8)
    return Recognizer(pipeline, speech_test=False, lengths=Lengths(2, 1.5)), Examples(
        list(embeddings), steps, truth, owners
    )


def assert_same_answers(ours, theirs, **tolerance):
    """Predictions or spans that differ only in their numbers, and by no more than this."""
    assert any(answer.has_speech for answer in theirs)
    for own, other in zip(ours, theirs, strict=True):
        assert own.values == pytest.approx(other.values, **tolerance)
        numbers = {"probabilities": None, "ratings": None}
        assert (type(own), vars(own) | numbers) == (type(other), vars(other) | numbers)


@cache
def small(target, **settings):
    """Its ratings are pitch and brightness, and its classes three ranges of pitch."""
    truth = np.c_[np.linspace(80, 300, 18), np.resize([200.0, 2000.0], 18)].astype(np.float32)
    voices = [Voice(pitch=pitch, brightness=brightness) for pitch, brightness in truth.tolist()]
    if target == "ratings":
        return fitted(voices, truth, ["height", "sheen"], **settings)[0]
    return fitted(voices, np.arange(18) // 6, ["low", "middle", "high"], **settings)[0]
