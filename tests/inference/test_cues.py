from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import emotion
from emotion.data.voice import Voice, speak
from emotion.frontends import FRONT_ENDS
from emotion.inference.answers import Explanation
from emotion.pipeline.cues import POOLING, Cues
from emotion.pipeline.pipeline import Pipeline
from emotion.reporting.cues import cue_table
from emotion.reporting.pages import TEMPLATES
from tests.inference.small_models import LONG, RATE, fitted, small

RELEASED = Path(__file__).parent / "format_1"
PITCH, TILT = "pitch level, with voicing and loudness", "spectral tilt and shape, with loudness"


def totals(explanation):
    return np.array([[*term.values()] for term in explanation.terms]).sum(0)


def assert_adds_up(recognizer, samples):
    explanation, answer = recognizer.explain(samples, RATE), recognizer.predict(samples, RATE)
    assert explanation.answer == answer
    if answer.label:
        np.testing.assert_allclose(np.log(softmax(totals(explanation))), np.log([*answer.values.values()]), atol=1e-3)
    else:
        np.testing.assert_allclose(totals(explanation), [*answer.ratings.values()], rtol=1e-4)
    return explanation


@pytest.mark.parametrize("target", ["classes", "ratings"])
@pytest.mark.parametrize("settings", [{}, {"voiced_parts": True}, {"units": 0}, {"frontend": "lyon"}], ids=str)
def test_terms_add_up_to_the_answer_at_any_length(target, settings, monkeypatch):
    recognizer = small(target, **settings)
    if target == "ratings":
        monkeypatch.setitem(recognizer.pipeline.target._buffers, "lowest", torch.tensor(-np.inf))
        monkeypatch.setitem(recognizer.pipeline.target._buffers, "highest", torch.tensor(np.inf))
    for samples in (LONG[2000:6000], LONG[:12000], LONG):
        explanation = assert_adds_up(recognizer, samples)
        assert (POOLING in explanation.cues) == (target == "classes" and "voiced_parts" in settings)


def test_one_voiced_part_leaves_nothing_to_the_pooling():
    explanation = small("classes", voiced_parts=True).explain(speak(Voice(tempo=1), 0.8), RATE)
    assert [*explanation.cues[POOLING].values()] == pytest.approx([0, 0, 0], abs=1e-4)


def test_terms_add_up_to_a_rating_before_it_is_clipped(monkeypatch):
    recognizer, samples = small("ratings"), speak(Voice(pitch=280), 0.8)
    free = recognizer.predict(samples, RATE).ratings["height"]
    monkeypatch.setitem(recognizer.pipeline.target._buffers, "highest", torch.tensor(100.0))
    explanation = recognizer.explain(samples, RATE)
    assert (explanation.answer.ratings["height"], totals(explanation)[0]) == (100, pytest.approx(free))


def test_a_class_without_examples_spoils_no_other():
    recognizer, _ = fitted([Voice(pitch=100), Voice(pitch=200)] * 4, [0, 2] * 4, ["a", "b", "c"], voiced_parts=True)
    explanation = recognizer.explain(LONG, RATE)
    np.testing.assert_allclose(softmax(totals(explanation)), [*explanation.answer.values.values()], atol=1e-4)
    assert max(abs(value) for term in explanation.cues.values() for value in term.values()) < 10


@given(st.integers(0, 50), st.sampled_from([0, 8]))
def test_a_column_moves_only_the_cues_that_read_it(column, units):
    pipeline = small("classes", **({} if units else {"units": 0})).pipeline
    frontend, cues = pipeline.frontend, Cues(pipeline)
    features = torch.randn(1, 20, 51, generator=torch.Generator().manual_seed(0)).repeat(2, 1, 1)
    features[1, :, column] += 1
    before, after = cues.of_embeddings(pipeline.model.encoder(features, torch.tensor([20, 20]))[0][:, 0])
    moved = {name for name, change in zip(cues.names, after - before, strict=True) if change.abs().max() > 1e-5}
    # Voicing also weights the frames of every reservoir.
    groups = [each for each in frontend.streams if column in (*each, frontend.voicing)] if units else [[column]]
    assert moved == {*map(frontend.cue_name, groups)}


@pytest.mark.parametrize(
    ("change", "values", "cue"), [("pitch", (120, 170), PITCH), ("brightness", (200, 2500), TILT)], ids=str
)
def test_the_cue_in_which_voices_differ_leads(change, values, cue):
    voices = [Voice(**{change: value}) for value in values]
    recognizer, examples = fitted(voices * 30, [0, 1] * 30, ["less", "more"], units=64)
    assert next(iter(cue_table(recognizer.pipeline, examples).shares)) == cue
    unheard = [*recognizer.explain_many([speak(voices[1], 0.8, seed) for seed in range(100, 108)], RATE)]
    assert max(unheard[0].cues, key=lambda name: sum(each.cues[name]["more"] for each in unheard)) == cue


def test_each_rating_is_led_by_its_own_cue_and_names_stay_text():
    truth = np.random.default_rng(0).uniform(size=(60, 2)).astype(np.float32)
    voices = [Voice(pitch=100 * 2**high, brightness=150 * 20**bright) for high, bright in truth.tolist()]
    recognizer, examples = fitted(voices, truth, ["<b>", "sheen"], units=16)
    table = cue_table(recognizer.pipeline, examples)
    shares = np.array([*table.shares.values()])
    assert [[*table.shares][row] for row in shares.argmax(0)] == [PITCH, TILT]
    cues = Cues(recognizer.pipeline)
    contributions = cues.of_embeddings(torch.cat(examples.sequences))[:, cues.names.index(TILT), 1]
    scores = recognizer.pipeline.model(torch.stack(examples.sequences), examples.lengths)[:, 1]
    covariances = np.cov([truth[:, 1], contributions, scores])[0]
    assert table.shares[TILT][1] == pytest.approx(covariances[1] / covariances[2], abs=1e-3)
    page = TEMPLATES.get_template("cues.html").render(cues=table)
    assert "<b>" not in page
    assert all(text in page for text in ("&lt;b&gt;", PITCH, "60 pieces of its own training audio"))


@pytest.mark.parametrize(
    ("name", "cue"),
    [
        ("meslin_acoustic_views", PITCH),
        ("meslin_acoustic", "pitch movement"),
        ("meslin_mfcc_views", "loudness, spectral tilt and spectral shape (c0 to c4)"),
    ],
)
def test_released_models_explain(name, cue):
    assert cue in assert_adds_up(emotion.load(RELEASED / f"{name}.safetensors"), np.load(RELEASED / "clip.npy")).cues


@pytest.mark.parametrize(
    "model", [{"kind": "lstm"}, {"kind": "meslin", "kernels": 2}, {"kind": "meslin", "covariance": "diagonal"}], ids=str
)
def test_a_model_that_is_not_linear_is_refused(model):
    pipeline = Pipeline(labels=["a", "b"], frontend={"kind": "mfcc"}, model=model | {"units": 4})
    with pytest.raises(emotion.InputError, match="cannot be explained"):
        emotion.Recognizer(pipeline).explain_many([])
    assert cue_table(pipeline, None) is None


def test_silence_has_no_cues():
    recognizer, silence = small("classes"), np.zeros(RATE, np.float32)
    assert recognizer.explain(silence, RATE) == Explanation(recognizer.predict(silence, RATE), {}, {})


@pytest.mark.parametrize("bands", [8, None])
@pytest.mark.parametrize("hertz", [300, 1200, 5000])
def test_a_tone_excites_the_lyon_stream_that_is_named_for_it(bands, hertz):
    lyon = FRONT_ENDS.build({"kind": "lyon", "bands": bands, "agc": False})
    tone = 0.1 * torch.sin(2 * torch.pi * hertz / RATE * torch.arange(4000))
    column = lyon.scale(lyon(tone[None], torch.tensor([4000]))[0])[0, 20:].mean(0).argmax()
    (name,) = (lyon.cue_name(stream) for stream in lyon.streams if column in stream)
    lowest, _, highest, _ = name.split()
    assert 0.9 * int(lowest) < hertz < 1.1 * int(highest)


def test_other_front_ends_name_their_columns():
    assert FRONT_ENDS.build({"kind": "precomputed", "columns": 9}).cue_name(range(9)) == "columns 0 to 8"
    assert FRONT_ENDS.build({"kind": "mfcc", "paper_columns": True}).cue_name([0]) == "spectral tilt (c1)"
    assert FRONT_ENDS.build({"kind": "rasta_plp"}).cue_name([20]) == "modulation of fine spectral detail (c20)"
