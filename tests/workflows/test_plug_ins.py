"""What training assumes of another package's front end or model."""

import pytest

import emotion
from emotion.frontends import FRONT_ENDS
from emotion.models.base import MODELS, Model
from emotion.pipeline.pipeline import Pipeline
from emotion.training.cache import fingerprint

OWN_FRONT_END = "from emotion.frontends import Acoustic\nclass Own(Acoustic): ...\n"


def test_an_edit_to_its_source_starts_a_new_cache(tmp_path, monkeypatch):
    (tmp_path / "own_front_end.py").write_text(OWN_FRONT_END)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(FRONT_ENDS._factories, "own", __import__("own_front_end").Own)
    pipeline = Pipeline(labels=["a"], frontend={"kind": "own"}, model={"kind": "lstm"})
    before = fingerprint(pipeline, "")
    assert fingerprint(pipeline, "") == before
    (tmp_path / "own_front_end.py").write_text(f"{OWN_FRONT_END}Own.hop = 1\n")
    assert fingerprint(pipeline, "") != before


def test_encodings_in_double_precision_give_the_same_result(train, trained, monkeypatch):
    def encode_doubles(self, waveforms, lengths, encode=Pipeline.encode):
        encoded, steps = encode(self, waveforms, lengths)
        return encoded.double(), steps

    monkeypatch.setattr(Pipeline, "encode", encode_doubles)
    run = train("cache_gigabytes=0")
    assert run.metrics["confusion"] == trained.metrics["confusion"]


def test_a_model_that_cannot_be_fitted_is_refused(train, monkeypatch):
    monkeypatch.setitem(MODELS._factories, "nearest_neighbor", lambda task, frames, priors: Model())
    with pytest.raises(emotion.InputError, match="not a SelfFittingModel"):
        train("model=nearest_neighbor")
