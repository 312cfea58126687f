"""`emotion predict` with ratings and with --explain, and `emotion embed`."""

import csv
import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.image import imread

import emotion
from emotion.data.voice import Voice, speak
from emotion.inference import torch_backend
from emotion.inference.answers import merged
from emotion.inference.model_file import SavedModel, save_model
from emotion.pipeline.pipeline import Pipeline
from emotion.reporting.timeline_plot import ratings_figure
from tests.inference.small_models import LONG, RATE, small
from tests.inference.sounds import wav_bytes

CLIPS = {
    "high.wav": speak(Voice(pitch=260), 0.8, 50),
    "long.wav": LONG,
    "low.wav": speak(Voice(pitch=100), 1.1, 51),
    "silent.wav": np.zeros(RATE),
}
SPOKEN = [str(Path("clips", name)) for name in CLIPS][:3]


@pytest.fixture(autouse=True)
def files(command):
    Path("clips").mkdir()
    for name, samples in CLIPS.items():
        Path("clips", name).write_bytes(wav_bytes(samples))
    for target in ("classes", "ratings"):
        save_model(Path(target), SavedModel(small(target).pipeline, frozenset(), False, False, small(target).lengths))


def objects(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


def test_ratings_in_every_form(command):
    high, _, low, silent = answers = objects(command("predict", "ratings", "clips", "--json"))
    assert high["ratings"]["height"] > low["ratings"]["height"] + 50
    assert silent == {"path": silent["path"], "label": None, "probabilities": {}, "familiar": None, "ratings": {}}
    for answer in answers:
        assert emotion.load("ratings").predict(answer["path"]).ratings == pytest.approx(answer["ratings"], rel=1e-4)

    header, *rows = csv.reader(io.StringIO(command("predict", "ratings", "clips", "--csv").out))
    assert header == ["path", "predicted_height", "predicted_sheen", "familiar"]
    assert ([*map(float, rows[0][1:3])], rows[3][1:]) == ([*high["ratings"].values()], ["", "", ""])

    header, first, *_, last = command("predict", "ratings", "clips").out.splitlines()
    assert header.split() == ["height", "sheen", "path"]
    assert [*map(float, first.split()[:2])] == pytest.approx([*high["ratings"].values()], rel=1e-3)
    assert last.startswith("(no speech)")
    assert last.index("clips") == first.index("clips") == header.index("path")


def test_answers_of_classes_have_no_new_key(command):
    assert [*objects(command("predict", "classes", SPOKEN[0], "--json"))[0]][1:] == [
        "label",
        "probabilities",
        "familiar",
    ]
    assert [*asdict(small("classes").timeline(SPOKEN[0])[0])] == ["label", "probabilities", "familiar", "start", "end"]


def test_a_timeline_of_ratings_follows_the_voice(command):
    samples = np.r_[speak(Voice(pitch=100), 2), speak(Voice(pitch=260), 2), np.zeros(5 * RATE)].astype(np.float32)
    spans = small("ratings").timeline(samples, RATE, window=2)
    assert next(small("ratings").stream(np.array_split(samples, 7), window=2)).ratings == pytest.approx(
        spans[0].ratings, rel=1e-4
    )
    *spoken, pause = merged(spans)
    assert spoken == [span for span in spans if span.ratings]
    assert spoken[-1].ratings["height"] > spoken[0].ratings["height"] + 50
    assert (pause.ratings, pause.start, pause.end) == ({}, spoken[-1].end, 9)

    (line,) = (panel := ratings_figure(spans, {"height": (80, 300)}, "call").axes[0]).patches
    np.testing.assert_equal(line.get_data().values, [span.ratings.get("height", np.nan) for span in spans])
    assert (panel.get_xlim(), panel.get_ylim()) == ((0, 9), (69, 311))
    first = objects(command("predict", "ratings", SPOKEN[1], "--timeline", "--json", "--plot", "out.png"))[0]
    assert (first["start"], [*first["ratings"]], imread("out.png").shape[1]) == (0, ["height", "sheen"], 1000)


@pytest.mark.parametrize("target", ["classes", "ratings"])
def test_explanations_in_every_form(command, target):
    first, *_, silent = objects(command("predict", target, "clips", "--json", "--explain"))
    name, expected = small(target).labels[0], next(small(target).explain_many(SPOKEN))
    assert (first["intercept"], first["cues"]) == (expected.intercept, expected.cues)
    assert (silent["intercept"], silent["cues"]) == ({}, {})

    rows = [*csv.DictReader(io.StringIO(command("predict", target, "clips", "--csv", "--explain").out))]
    assert float(rows[0][f"cue_{name}: pitch movement"]) == first["cues"]["pitch movement"][name]
    assert (float(rows[0][f"intercept_{name}"]), rows[3][f"intercept_{name}"]) == (first["intercept"][name], "")

    *_, second, best = sorted(expected.answer.values.values())
    lines = command("predict", target, SPOKEN[0], "--explain").out.splitlines()
    total = sum(float(line.split()[0]) for line in lines[-8:])
    assert total == pytest.approx(first["ratings"][name] if target == "ratings" else np.log(best / second), abs=0.05)


def test_what_cannot_be_explained_is_refused(command):
    lstm = Path(__file__).parents[1] / "inference" / "format_2" / "lstm_mfcc.safetensors"
    for words, cause in (([lstm], "cannot be explained"), (["--timeline", "classes"], "leave --timeline out")):
        done = command("predict", *words, "clips", "--explain")
        assert (done.status, done.out, cause in done.err) == (1, "", True)


def test_embed_writes_what_it_can_and_names_the_rest(command):
    Path("clips", "bad.wav").write_text("not audio")
    Path(odd := '=a,"b"\n怒.wav').write_bytes(wav_bytes(CLIPS["low.wav"]))
    for out in ("new/a.NPZ", "a.csv"):
        done = command("embed", "classes", "clips", odd, "--output", out)
        assert done.status == 1
        assert all(text in done.err for text in ("bad.wav", "silent.wav: no speech", "4 vectors"))
    archive, table = np.load("new/a.NPZ", allow_pickle=False), pd.read_csv("a.csv", index_col="path")
    assert (archive["paths"].tolist(), table.index.tolist()) == ([*SPOKEN, odd], [*SPOKEN, f"'{odd}"])
    np.testing.assert_array_equal(table.to_numpy(np.float32), archive["vectors"])
    np.testing.assert_allclose(archive["vectors"][:3], [*map(emotion.load("classes").embed, SPOKEN)], atol=1e-3)
    assert command("embed", "ratings", "clips/silent.wav", SPOKEN[0], "--output", "b.npz").status == 0


@pytest.mark.parametrize("out", ["old.npz", "old.csv"])
def test_embed_keeps_its_inputs_and_an_old_output(command, out):
    Path(out).write_bytes(content := wav_bytes(CLIPS["low.wav"]))
    for words, cause in (
        (["classes", SPOKEN[0], out, "--output", out], "the input itself"),
        ([out, SPOKEN[0], "--output", out], "the input itself"),
        (["classes", "clips", "--output", SPOKEN[0]], "must end in .npz or .csv"),
        (["classes", "clips/silent.wav", "missing.wav", "--output", out], "was not written"),
        (["classes", "clips", "--output", f"{out}/{out}"], "cannot be written"),
    ):
        done = command("embed", *words)
        assert (done.status, cause in done.err) == (1, True)
    assert Path(out).read_bytes() == content
    assert {path.name for path in Path().iterdir()} == {"classes", "ratings", "clips", out}


@pytest.mark.parametrize("settings", [{}, {"voiced_parts": True}], ids=str)
@torch.no_grad()
def test_a_vector_is_the_mean_summary_over_time(settings, monkeypatch):
    recognizer = small("classes", **settings)
    pipeline, means, lengths = recognizer.pipeline, [], []
    for piece in recognizer._runner().cutter.pieces([LONG]):
        trimmed, length = pipeline.trim(torch.from_numpy(piece.samples)[None], torch.tensor([len(piece.samples)]))
        parts = pipeline.parts(trimmed, length)
        embeddings = torch.cat([pipeline.encode(each.sequences, each.lengths)[0][:, 0] for each in parts])
        means.append(np.average(embeddings, 0, torch.cat([each.lengths for each in parts])))
        lengths.append(int(length))
    assert len(set(lengths)) > 3
    # A few pieces to a batch.
    monkeypatch.setattr(torch_backend, "batch_seconds", lambda *_: 4)
    np.testing.assert_allclose(recognizer.embed(LONG, RATE), np.average(means, 0, lengths), atol=1e-3)
    assert recognizer.embed(CLIPS["silent.wav"], RATE) is None


def test_sequences_are_embedded_and_explained(command):
    frontend, model = {"kind": "precomputed", "columns": 2}, {"kind": "meslin", "units": 0}
    save_model(
        Path("plain"), SavedModel(Pipeline(labels=["a", "b"], frontend=frontend, model=model), frozenset(), False)
    )
    np.save("clips/a.npy", [[1.0, 10], [3, 20]])
    assert command("embed", "plain", "clips", "--output", "a.npz").status == 0
    assert np.load("a.npz")["vectors"].tolist() == [[2, 15, 1, 5]]
    assert [*objects(command("predict", "plain", "clips", "--explain", "--json"))[0]["cues"]] == [
        "column 0",
        "column 1",
    ]
