"""What a run writes and prints, through the real commands, on short generated sequences."""

import json

import numpy as np
import pytest

from emotion.evaluation.predictions import Predictions
from tests.training.runs import table

HEADER = ("path", "label", "speaker", "arousal", "valence", "sex", "age")
QUICK = ("frontend=precomputed", "model.units=0", "model.shrinkage=0.05")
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
        if not result.status:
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
    assert Predictions.read_csv(tmp_path / "scored/predictions.csv").truth.tolist() == [[row[4]] for row in rows]
