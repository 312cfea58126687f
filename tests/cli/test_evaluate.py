import itertools
import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import emotion
from emotion.audio import decode
from tests.data.copying import RATE, WHOLE_COPIES
from tests.training.runs import predictions, probabilities


@pytest.fixture
def evaluate(command, trained, cache_dir, tmp_path):
    def run(*overrides):
        done = command("evaluate", trained.model_path, f"cache_dir={cache_dir}", "hydra.run.dir=run", *overrides)
        assert done.status == 0, done.err
        return SimpleNamespace(
            out=done.out, folder=tmp_path / "run", metrics=json.loads((tmp_path / "run/metrics.json").read_text())
        )

    return run


OTHER_VOICES = ["data.seed=5", "data.speakers=2", "data.clips=2"]


def test_it_gives_what_predict_gives(evaluate, trained):
    run = evaluate(*OTHER_VOICES)
    assert run.metrics["is_test"]
    assert run.metrics["shares_speakers"] is None
    assert "speakers cannot be checked" in (run.folder / "report.html").read_text()
    recognizer, rows = emotion.load(trained.model_path), predictions(run)
    expected = [list(recognizer.predict(row["path"]).probabilities.values()) for row in rows]
    np.testing.assert_allclose(probabilities(rows), expected, atol=1e-3)


def test_it_scores_the_shared_labels_and_names_the_others(evaluate):
    run = evaluate(*OTHER_VOICES, "data.merge=[happiness:joy]")
    assert run.metrics["labels"] == ["anger", "neutral", "sadness"]
    assert len(predictions(run)) == 12
    assert "only the model knows them: happiness" in run.out
    assert "only the data have them: joy" in run.out


def test_it_gives_the_merge_for_labels_that_the_model_spells_otherwise(evaluate, command, trained, cache_dir):
    assert "'data.merge=[angry:anger]'" in evaluate(*OTHER_VOICES, "data.merge=[anger:angry]").out
    merge = "data.merge=[anger:angry,happiness:happy,sadness:sad]"
    done = command("evaluate", trained.model_path, f"cache_dir={cache_dir}", *OTHER_VOICES, merge)
    assert "'data.merge=[angry:anger,happy:happiness,sad:sadness]'" in done.err


def test_training_audio_is_not_passed_off_as_a_test(evaluate, own_voices):
    run = evaluate("data=folder", f"data.path={own_voices}")
    assert not run.metrics["is_test"]
    assert "36 of these 36 utterances were in the model's training data" in run.out
    assert "UAR (not a test)" in run.out


def test_nor_are_copies_of_it(evaluate, own_voices):
    for path, copy in zip(sorted(own_voices.rglob("*.wav")), itertools.cycle(WHOLE_COPIES.values())):
        soundfile.write(path, 0.7 * copy(decode(path, RATE)), RATE)
    run = evaluate("data=folder", f"data.path={own_voices}")
    assert (run.metrics["is_test"], run.metrics["heard"], run.metrics["shares_speakers"]) == (False, 36, True)


def test_a_file_of_format_1_says_that_it_knows_only_exact_copies(command, cache_dir):
    model = Path(__file__).parents[1] / "inference/format_1/meslin_acoustic.safetensors"
    done = command("evaluate", model, f"cache_dir={cache_dir}", "hydra.run.dir=run", *OTHER_VOICES)
    assert done.status == 0, done.err
    assert "cannot recognise quieter" in done.out


def test_its_recorded_command_repeats_it(evaluate, command):
    run = evaluate(*OTHER_VOICES)
    assert "speakers cannot be checked" in run.out
    words = shlex.split(json.loads((run.folder / "settings.json").read_text())["command"])
    assert command(*words[1:]).out.splitlines()[:9] == run.out.splitlines()[:9]


def test_the_model_and_the_data_must_be_named(command):
    assert "Name the model first" in command("evaluate", "data=demo").err
    assert "no model file" in command("evaluate", "nothing.safetensors", "data=demo").err
    assert "Name the data" in command("evaluate", "nothing.safetensors").err
