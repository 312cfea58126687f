"""What a run writes and prints, through the real commands, on short generated sequences."""

import json

import numpy as np
import pytest

from emotion.evaluation.predictions import Predictions
from emotion.workflows.run import Job
from tests.training.runs import table

HEADER = ("path", "label", "speaker", "arousal", "valence", "sex", "age")
QUICK = ("frontend=precomputed", "model.units=0")
RATINGS = ("target=ratings", "data.columns.ratings=[arousal,valence]")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder, random, rows = tmp_path_factory.mktemp("sequences"), np.random.default_rng(0), []
    for speaker in range(4):
        for take in range(20):
            ratings = random.normal([take % 2 * 3, 0]).round(2)
            np.save(path := folder / f"{speaker}-{take}.npy", random.normal(ratings, 0.5, (10, 2)))
            rows.append([path, "ab"[take % 2], f"s{speaker}", *ratings, "fm"[speaker % 2], 20 + 10 * speaker + take])
    return rows


@pytest.fixture
def run(command, rows, cache_dir, tmp_path):
    """Runs a verb, and adds its `metrics` and its report's `page`."""

    def run(*words, folder="run"):
        data = table(tmp_path / "table.csv", rows, HEADER)
        result = command(*words, *data, f"cache_dir={cache_dir}", f"hydra.run.dir={folder}")
        if folder and not result.status:
            result.metrics = json.loads((tmp_path / folder / "metrics.json").read_text())
            result.page = (tmp_path / folder / "report.html").read_text()
        return result

    return run


def test_ratings_are_trained_and_a_model_is_scored_on_some_of_them(run, rows, tmp_path):
    trained = run("train", *QUICK, *RATINGS, "logger=csv")
    assert min(trained.metrics["ccc"].values()) > 0.8
    assert f"Mean CCC {trained.metrics['mean_ccc']:.3f} on" in trained.out
    assert "test/ccc/valence" in "".join(path.read_text() for path in tmp_path.rglob("metrics.csv"))
    assert Predictions.read_csv(tmp_path / "run/predictions.csv").score == pytest.approx(trained.metrics["mean_ccc"])

    scored = run("evaluate", "run/model.safetensors", "data.columns.ratings=[age,valence]", folder="scored")
    assert scored.metrics["ccc"] == {"valence": pytest.approx(1, abs=0.2)}
    read = Predictions.read_csv(tmp_path / "scored/predictions.csv")
    assert read.truth.tolist() == [[row[4]] for row in rows]
    assert read.score == pytest.approx(scored.metrics["mean_ccc"], rel=1e-12)


def test_a_model_finds_its_ratings_in_a_table_in_any_letter_case(run, rows, tmp_path):
    trained = run("train", *QUICK, "target=ratings", "data.columns.ratings=[Arousal,valence]", "report.by=label")
    assert [group["value"] for group in trained.metrics["by"]["label"]] == ["a", "b"]
    read = Predictions.read_csv(tmp_path / "run/predictions.csv")
    assert {each.extras["extra_label"] for each in read.utterances} == {"a", "b"}

    unnamed = run("evaluate", "run/model.safetensors", folder="unnamed").metrics["ccc"]
    assert [*unnamed] == ["Arousal", "valence"]
    named = run("evaluate", "run/model.safetensors", "data.columns.ratings=[VALENCE,arousal]", folder="named")
    assert named.metrics["ccc"] == unnamed


def test_scores_are_given_by_the_named_columns_which_may_change_between_attempts(run, monkeypatch):
    assert [*run("train", *QUICK).metrics["by"]] == ["sex"]
    again = run("train", *QUICK, "report.by=[age,sex]")
    assert [group["value"] for group in again.metrics["by"]["sex"]] == ["f", "m"]
    assert "20 to 34" in again.out
    assert "20 to 34" in again.page
    assert [*run("evaluate", "run/model.safetensors", "report.by=age", folder="scored").metrics["by"]] == ["age"]

    monkeypatch.setattr(Job, "encoded", lambda *_, **__: pytest.fail("The files were read first."))
    for verb in (["train", *QUICK], ["evaluate", "run/model.safetensors"]):
        refused = run(*verb, "report.by=[accent]", folder="refused")
        assert refused.status
        assert "'accent', which the data lack. Their other columns are: arousal, valence, sex, age." in refused.err


def test_every_output_of_an_adapted_run_says_so(run, tmp_path):
    single = run("train", *QUICK, "adapt=speakers", "logger=csv")
    scored = run("evaluate", "run/model.safetensors", "adapt=speakers", folder="scored")
    swept = run("train", "-m", *QUICK, *RATINGS, "adapt=speakers", "hydra.sweep.dir=sweep", folder=None)
    logged = "".join(path.read_text() for path in (tmp_path / "run").rglob("hparams.yaml"))
    outputs = [each for result in (single, scored) for each in (result.out, result.page, str(result.metrics["notes"]))]
    for output in [*outputs, swept.out.splitlines()[0], logged]:
        for words in ("unlabelled audio, assuming that each shows several emotions", "predict does not adapt"):
            assert " ".join(output.split()).count(words) == 1


def test_classes_that_some_corpora_lack_are_not_scored_there(command, rows, cache_dir, tmp_path):
    third = {"s0": "c", "s1": "c", "s2": "d"}
    listed = [
        [path, third.get(speaker, label) if number % 5 == 0 else label, speaker, f"set{speaker[1]}"]
        for number, (path, label, speaker, *_) in enumerate(rows)
    ]
    data = table(tmp_path / "table.csv", listed, ("path", "label", "speaker", "corpus"))
    result = command("train", *QUICK, *data, "protocol=corpora", f"cache_dir={cache_dir}", "hydra.run.dir=run")
    metrics, page = json.loads((tmp_path / "run/metrics.json").read_text()), (tmp_path / "run/report.html").read_text()
    assert ["".join(corpus["recall"]) for corpus in metrics["corpora"]] == ["abc", "abc", "ab", "ab"]
    for words in ("Not tested in set0: d.", "Not tested in set2: c, d.", "class that only one corpus has: d"):
        assert words in result.out
        assert words in page
    assert "Chance is 33.3%" in result.out
    assert Predictions.read_csv(tmp_path / "run/predictions.csv").utterances[-1].corpus == "set3"
