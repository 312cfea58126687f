"""`--baseline` and `Recognizer.relative_to`."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import emotion
from emotion.evaluation.calibration import PieceScores, apply_calibration, calibrate, median_calibration
from emotion.inference.baseline import CARRIES_OVER, HALF_SECONDS
from emotion.pipeline.pipeline import Pipeline
from tests.inference.small_models import RATE, small

FORMAT_1 = Path(__file__).parents[1] / "inference" / "format_1" / "meslin_acoustic.safetensors"


@pytest.fixture
def speaker(voices):
    return min(voices.iterdir())


def logits(answer):
    logs = np.log(list(answer.probabilities.values()))
    return logs - logs.mean()


def test_the_offset_is_the_documented_one(trained, speaker):
    plain, calm = emotion.load(trained.model_path), sorted((speaker / "neutral").iterdir())
    clip, pipeline = min((speaker / "anger").iterdir()), plain.pipeline
    with torch.no_grad():
        samples = [torch.from_numpy(soundfile.read(path, dtype="float32")[0]) for path in (*calm, clip)]
        *baseline, own = (pipeline.infer(each[None], torch.tensor([len(each)])) for each in samples)
    seconds = sum(each.seconds for each in baseline)
    difference = sum(each.seconds * each.scores[0] for each in baseline) / seconds - pipeline.target.neutral_scores
    offset = CARRIES_OVER * seconds / (seconds + HALF_SECONDS) * difference
    wanted = ((own.scores[0] - offset) * own.outputs[0, 0] / own.scores[0, 0]).numpy()

    before = plain.predict(clip)
    assert logits(plain.relative_to(calm).predict(clip)) == pytest.approx(wanted - wanted.mean(), abs=1e-2)
    assert np.abs(logits(before) - wanted + wanted.mean()).max() > 0.05
    assert plain.predict(clip) == before


def test_speech_that_is_called_neutral_comes_to_sound_more_so(trained, speaker):
    plain, (*usual, clip) = emotion.load(trained.model_path), sorted((speaker / "anger").iterdir())
    relative, column = plain.relative_to(usual), plain.labels.index("neutral")
    assert logits(relative.predict(clip))[column] > logits(plain.predict(clip))[column]
    assert logits(relative.timeline(clip)[0])[column] > logits(plain.timeline(clip)[0])[column]
    np.testing.assert_array_equal(relative.embed(clip), plain.embed(clip))


def test_the_command_takes_files_folders_and_a_channel(command, trained, speaker):
    clip, calm = min((speaker / "sadness").iterdir()), sorted((speaker / "neutral").iterdir())
    wanted = emotion.load(trained.model_path).relative_to(calm).predict(clip).probabilities
    for name, path in (("call.wav", clip), ("calm.wav", calm[0])):
        samples, rate = soundfile.read(path)
        soundfile.write(name, np.c_[samples[::-1], samples], rate, "FLOAT")
    for words in (
        [clip, "--baseline", calm[0].parent],
        [clip, "--baseline", calm[0], "--baseline", *calm[1:]],
        ["call.wav", "--channel", 1, "--baseline", "calm.wav", *calm[1:]],
    ):
        result = command("predict", trained.model_path, *words, "--json")
        assert json.loads(result.out)["probabilities"] == pytest.approx(wanted, abs=1e-4), result.err


def test_refusals(command, trained, speaker):
    clip = min((speaker / "neutral").iterdir())
    soundfile.write("silent.wav", np.zeros(RATE), RATE)
    for model, words, cause in (
        (trained.model_path, ["silent.wav"], "silent.wav: holds no speech"),
        (trained.model_path, ["gone.wav"], "gone.wav: missing"),
        (trained.model_path, [clip, "--channel", "each"], "one speaker's"),
        (trained.model_path, [clip, "--explain"], "leave --baseline out"),
        (FORMAT_1, [clip], "train it again"),
    ):
        result = command("predict", model, clip, "--baseline", *words)
        assert (result.status, result.out, cause in result.err) == (1, "", True), result.err
    with pytest.raises(emotion.InputError, match="'neutral'"):
        small("ratings").relative_to([clip])


def test_typical_scores_come_from_the_neutral_originals_and_skip_an_untrained_class():
    pipeline = Pipeline(labels=["anger", "fear", "NEU"], frontend={"kind": "mfcc"}, model={"kind": "meslin"})
    scores = np.array([[0, -1e9, 4.0], [1, -1e9, 3], [9, -1e9, 0], [3, -1e9, 1]])
    rows, copies, truth = np.arange(4), np.array([0, 0, 1, 0]), np.array([2, 2, 2, 0])
    scored = PieceScores(scores, np.zeros(4, np.float32), np.ones(4, np.float32), rows, rows, copies, truth)
    fitted = calibrate(scored, pipeline, torch.tensor([0, 2]))
    apply_calibration(pipeline, median_calibration([{}, fitted]))
    np.testing.assert_allclose(pipeline.target.neutral_scores * fitted["temperature"], [-1.5, 0, 1.5], rtol=1e-5)
