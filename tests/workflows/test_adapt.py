import json

import numpy as np
import pytest

import emotion
from tests.training.runs import listing, predictions, probabilities, table


@pytest.fixture(scope="module")
def shifted(tmp_path_factory):
    """Sequences whose class moves the one column far less than their speaker does."""
    folder, random, rows = tmp_path_factory.mktemp("shifted"), np.random.default_rng(0), []
    for speaker, shift in enumerate(np.linspace(-3, 3, 6)):
        for take in range(40):
            np.save(path := folder / f"{speaker}-{take}.npy", random.normal(shift + take % 2, 0.3, (10, 1)))
            rows.append([path, "ab"[take % 2], f"s{speaker}"])
    return rows


LSTM = ["model=lstm", "model.units=4", "trainer.max_epochs=4", "model.learning_rate=0.05", "model.voice_noise=0"]


@pytest.mark.parametrize("model", [["model.units=0"], LSTM, ["model=nearest_neighbor", "model.frames=300"]], ids=str)
def test_centring_the_speakers_uncovers_the_classes(model, shifted, train, tmp_path):
    settings = (*table(tmp_path / "table.csv", shifted), "frontend=precomputed", *model)
    plain, adapted = train(*settings).metrics, train(*settings, "adapt=speakers").metrics
    assert plain["uar"] < 0.7 < 0.85 < adapted["uar"]
    assert (plain["adapted"], adapted["adapted"]) == (False, True)


def test_the_saved_model_doubts_plain_audio_and_evaluate_adapts(shifted, train, command, cache_dir, tmp_path):
    run = train(
        *table(tmp_path / "table.csv", shifted[:200]), "frontend=precomputed", "model.units=0", "adapt=speakers"
    )
    answers = list(emotion.load(run.model_path).predict_many([path for path, _, _ in shifted[:200]]))
    right = np.mean([answer.label == label for answer, (_, label, _) in zip(answers, shifted, strict=False)])
    assert np.mean([max(answer.probabilities.values()) for answer in answers]) < right + 0.1
    scores = []
    for adapt in ("none", "speakers"):
        words = *table(tmp_path / "new.csv", shifted[200:]), f"cache_dir={cache_dir}", f"hydra.run.dir={adapt}"
        assert command("evaluate", run.model_path, *words, f"adapt={adapt}").status == 0
        scores.append(json.loads((tmp_path / adapt / "metrics.json").read_text())["uar"])
    assert scores[0] < 0.6 < 0.85 < scores[1]


def test_no_label_of_a_test_speaker_is_used(train, voices, tmp_path):
    rows = listing(voices)
    relabelled = [[path, rows[11 - number][1], speaker] for number, (path, _, speaker) in enumerate(rows[:12])]
    runs = (train(*table(tmp_path / "table.csv", each), "adapt=speakers") for each in (rows, relabelled + rows[12:]))
    np.testing.assert_allclose(*(probabilities(predictions(run)[:12]) for run in runs), atol=1e-6)


def test_it_needs_named_speakers_and_a_known_value(train, voices, tmp_path):
    unnamed = table(tmp_path / "table.csv", [row[:2] for row in listing(voices)], ("path", "label"))
    with pytest.raises(emotion.InputError, match="speakers' names"):
        train(*unnamed, "protocol=kfold", "protocol.folds=2", "adapt=speakers")
    with pytest.raises(emotion.InputError, match="none or speakers"):
        train("adapt=true")
