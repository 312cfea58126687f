import numpy as np
import pytest
import soundfile

import emotion
from emotion.data.sources.demo import EMOTIONS
from emotion.data.voice import speak
from emotion.inference.lengths import Lengths
from emotion.workflows.crossvalidation import CrossValidation
from tests.training.runs import listing, predictions, probabilities, table

RATE = 16000


@pytest.fixture(scope="module")
def monologues(tmp_path_factory):
    """Rows of a table: three speakers' recordings of 5 to 33 s, with pauses and a little noise."""
    folder, rows, random = tmp_path_factory.mktemp("long"), [], np.random.default_rng(0)
    for speaker, sentences in enumerate((3, 7, 21)):
        for label in ("anger", "sadness"):
            spoken = [np.pad(speak(EMOTIONS[label], 1.0, seed + 50 * speaker), (0, 9000)) for seed in range(sentences)]
            samples = np.concatenate(spoken)
            rows.append([folder / f"{speaker}{label}.wav", label, f"long{speaker}"])
            soundfile.write(rows[-1][0], samples + random.normal(0, 1e-3, len(samples)), RATE)
    return rows


def assert_as_predicted(rows, recognizer):
    answers = [recognizer.predict(row["path"]) for row in rows]
    np.testing.assert_allclose(probabilities(rows), [[*answer.probabilities.values()] for answer in answers], atol=1e-3)
    assert [row["familiar"] for row in rows] == [str(answer.familiar).lower() for answer in answers]


@pytest.mark.parametrize(
    "model", [["model=meslin"], ["model=lstm", "trainer.max_epochs=3"], ["prepare.voiced_parts=true"]], ids=str
)
def test_evaluate_and_predict_agree_at_any_length(model, train, command, monologues, cache_dir, tmp_path):
    path = train("data.keep=[anger,sadness]", *model).model_path
    data = table(tmp_path / "table.csv", monologues)
    done = command("evaluate", path, *data, f"cache_dir={cache_dir}", "hydra.run.dir=run")
    assert done.status == 0, done.err
    assert_as_predicted(predictions(emotion.workflows.run.Run(tmp_path / "run", {})), emotion.load(path))


def test_a_fold_s_test_is_what_its_model_would_predict(train, voices, monologues, tmp_path, monkeypatch):
    def spy(study, pipeline, known, test):
        recognizers.append(emotion.Recognizer(pipeline, lengths=study.data.corpus.lengths(known)))
        return plain_test(study, pipeline, known, test)

    recognizers, plain_test = [], CrossValidation._test
    monkeypatch.setattr(CrossValidation, "_test", spy)
    rows = [[*row, "train"] for row in listing(voices)] + [[*row, "test"] for row in monologues]
    run = train(*table(tmp_path / "table.csv", rows, ("path", "label", "speaker", "split")), "protocol=given")
    assert recognizers[0].lengths == Lengths(whole=2, piece=1.5)
    assert_as_predicted(predictions(run), recognizers[0])


def test_long_recordings_train_a_model_of_sentences(train, monologues, tmp_path):
    run = train(*table(tmp_path / "table.csv", monologues))
    assert (run.metrics["predictions"], run.metrics["uar"]) == (6, 1)
    recognizer = emotion.load(run.model_path)
    assert [recognizer.predict(speak(EMOTIONS[label], 3, 999), RATE).label for label in recognizer.labels] == [
        "anger",
        "sadness",
    ]


def test_long_sounds_that_are_not_speech_train_and_get_labels(train, tmp_path):
    time = np.arange(12 * RATE) / RATE
    for number in range(6):
        path = tmp_path / str(number % 3) / ("high" if number % 2 else "low") / f"{number}.wav"
        path.parent.mkdir(parents=True)
        soundfile.write(path, 0.5 * np.sin(2 * np.pi * ((900 if number % 2 else 200) + number) * time), RATE)
    recognizer = emotion.load(train(f"data.path={tmp_path}").model_path)
    assert {recognizer.predict(path).label, *(span.label for span in recognizer.timeline(path))} == {"high"}


@pytest.mark.parametrize("model", ["model=meslin", "prepare.voiced_parts=true"])
def test_evaluate_and_predict_agree_on_ratings(model, train, command, voices, monologues, cache_dir, tmp_path):
    def rated(name, rows):
        rows = [[path, speaker, EMOTIONS[label].pitch, EMOTIONS[label].tempo] for path, label, speaker in rows]
        return *table(tmp_path / name, rows, ("path", "speaker", *names)), f"data.columns.ratings=[{','.join(names)}]"

    names = ("arousal", "haste")
    run = train(*rated("train.csv", listing(voices)), "target=ratings", model)
    assert "rises with each rating" in (run.folder / "report.html").read_text("utf-8")
    done = command(
        "evaluate", run.model_path, *rated("test.csv", monologues), f"cache_dir={cache_dir}", "hydra.run.dir=run"
    )
    assert done.status == 0, done.err
    rows = predictions(emotion.workflows.run.Run(tmp_path / "run", {}))
    answers = emotion.load(run.model_path).predict_many(row["path"] for row in rows)
    for row, answer in zip(rows, answers, strict=True):
        assert answer.ratings == pytest.approx({name: float(row[f"predicted_{name}"]) for name in names}, rel=1e-3)
        assert row["familiar"] == str(answer.familiar).lower()
