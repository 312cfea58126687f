import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import emotion
from emotion.audio import decode
from emotion.data.voice import Voice, speak
from emotion.errors import InputError
from emotion.frontends.spectra import power_spectrum
from emotion.inference.model_file import SavedModel, load_model, save_model
from emotion.models.base import Examples
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad
from tests.frontends.encoders import save_whisper
from tests.inference.small_models import LONG, assert_same_answers, small

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
onnx_export = pytest.importorskip("emotion.inference.onnx_export")

ROOT = Path(__file__).parents[2]


def untrained(frontend, model, **settings):
    pipeline = Pipeline(labels=["a", "b", "c"], frontend=frontend, model=model, **settings)
    return SavedModel(pipeline.eval(), frozenset(), synthetic=False)


def generated(rate):
    voices = {0.11: Voice(), 0.5: Voice(pitch=260), 2.0: Voice(level=0.01), 12.345: Voice(pitch=90, breath=0.5)}
    clips = [speak(voice, seconds, seed=7, sample_rate=rate) for seconds, voice in voices.items()]
    return [*clips, np.pad(clips[1], rate)]


def with_digital_pause(rate):
    word = speak(Voice(pitch=260), 0.5, seed=7, sample_rate=rate)
    return np.concatenate([word, np.zeros(rate, np.float32), word])


@torch.inference_mode()
def assert_agreement(path, pipeline, clips):
    session = onnxruntime.InferenceSession(path)
    ours = np.concatenate([session.run(["probabilities"], {"waveform": clip[None]})[0] for clip in clips])
    reference = pipeline(*pad([torch.from_numpy(clip) for clip in clips])).numpy()
    assert np.ptp(reference, axis=0).max() > 0.05
    assert np.abs(ours - reference).max() < 1e-3


def test_the_default_model_agrees_at_any_length(exported, trained):
    assert_agreement(exported, load_model(trained.model_path).pipeline, [*generated(16000), with_digital_pause(16000)])


def test_the_default_model_agrees_on_real_clips(exported, trained, corpora):
    files = sorted((corpora / "emodb").rglob("*.wav"), key=lambda file: file.stat().st_size)
    clips = [decode(file, 16000) for file in [*files[::60], files[-1]]]
    assert_agreement(exported, load_model(trained.model_path).pipeline, [*clips, clips[0][4000:12000]])


def test_the_file_stands_alone_and_describes_itself(exported, trained):
    assert list(exported.parent.iterdir()) == [exported]
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    (given,), (returned,) = session.get_inputs(), session.get_outputs()
    assert (given.name, given.type, given.shape) == ("waveform", "tensor(float)", [1, "samples"])
    assert (returned.name, returned.shape) == ("probabilities", [1, 4])
    facts = session.get_modelmeta().custom_metadata_map
    assert (json.loads(facts["labels"]), facts["sample_rate"]) == (trained.metrics["labels"], "16000")
    assert not re.search(rb"site-packages|\.py\", line|" + re.escape(bytes(ROOT)), exported.read_bytes())


def test_silence_gets_probabilities_and_too_short_a_clip_an_error(exported):
    session = onnxruntime.InferenceSession(exported)
    shortest = int(session.get_modelmeta().custom_metadata_map["shortest_samples"])
    (probabilities,) = session.run(None, {"waveform": np.zeros((1, shortest), np.float32)})
    assert probabilities.sum() == pytest.approx(1)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        session.run(None, {"waveform": np.ones((1, shortest - 1), np.float32)})


def test_the_script_in_the_docs_runs_without_torch(exported, trained, tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)
    clip = tmp_path / "clip.wav"
    soundfile.write(clip, speak(Voice(pitch=200), 1.3), 16000)
    without_torch = f"import sys; sys.modules['torch'] = sys.modules['emotion'] = None\n{script}"
    output = subprocess.check_output([sys.executable, "-c", without_torch, exported, clip], text=True)
    printed = {label: float(value) for label, value in map(str.split, output.splitlines())}
    assert printed == pytest.approx(emotion.load(trained.model_path).predict(clip).probabilities, abs=1e-3)


@pytest.mark.parametrize(
    ("frontend", "model"),
    [
        ({"kind": "mfcc"}, {"kind": "lstm"}),
        ({"kind": "rasta_plp", "sample_rate": 8000, "order": 3}, {"kind": "lstm", "cell": "paper", "pooling": "last"}),
    ],
)
def test_the_lstm_and_the_other_front_ends_agree(tmp_path, frontend, model):
    saved = untrained(frontend, model)
    torch.manual_seed(0)
    for parameter in saved.pipeline.model.parameters():
        torch.nn.init.normal_(parameter, std=0.15)
    saved.pipeline.temperature.fill_(0.3)
    onnx_export.export(saved, tmp_path / "model.onnx")
    rate = saved.pipeline.frontend.sample_rate
    assert_agreement(tmp_path / "model.onnx", saved.pipeline, generated(rate))
    assert_agreement(tmp_path / "model.onnx", saved.pipeline, [*generated(rate)[:2], with_digital_pause(rate)])


@pytest.mark.parametrize("factor", [30.0, float("nan")])
def test_a_file_that_disagrees_is_not_put_in_place(exported, trained, tmp_path, monkeypatch, factor):
    model = onnx.load(exported)
    del model.metadata_props[:]
    monkeypatch.setattr(onnx_export, "_model", lambda _: model.SerializeToString())
    monkeypatch.setattr(onnx_export, "_trimmer", lambda _: b"")
    saved = load_model(trained.model_path)
    saved.pipeline.temperature.mul_(factor)
    out = tmp_path / "model.onnx"
    out.write_text("earlier")
    with pytest.raises(InputError, match="differ from PyTorch's"):
        onnx_export.export(saved, out)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("frontend", "model", "voiced_parts", "cause"),
    [
        ("lyon", "lstm", False, "front end 'lyon' cannot be exported"),
        ("mfcc", "svm", False, "model 'svm' cannot be exported"),
        ("mfcc", "meslin", True, "prepare.voiced_parts=false"),
    ],
)
def test_other_combinations_are_refused(command, tmp_path, frontend, model, voiced_parts, cause):
    save_model(tmp_path / "model", untrained({"kind": frontend}, {"kind": model}, voiced_parts=voiced_parts))
    done = command("export", "model", "out.onnx")
    assert done.status == 1
    assert cause in done.err
    assert not (tmp_path / "out.onnx").exists()


def test_the_model_is_never_overwritten(command, trained, tmp_path):
    content = trained.model_path.read_bytes()
    (tmp_path / "model.onnx").write_bytes(content)
    assert "is the input itself" in command("export", "model.onnx", tmp_path / "model.onnx").err
    assert "must end in .onnx" in command("export", "model.onnx", "other.safetensors").err
    assert (tmp_path / "model.onnx").read_bytes() == content


def test_a_missing_extra_is_named(command, trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    monkeypatch.delitem(sys.modules, "emotion.inference.onnx_export")
    assert "pip install -e '.[onnx]'" in command("export", trained.model_path, "out.onnx").err


def test_a_model_of_ratings_is_exported_with_them(command):
    recognizer = small("ratings", frontend="mfcc", units=0, level=False)
    save_model(
        Path("model.safetensors"), SavedModel(recognizer.pipeline, frozenset(), False, False, recognizer.lengths)
    )
    assert "PyTorch's ratings" in command("export", "model.safetensors", "model.onnx").out
    session = onnxruntime.InferenceSession("model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == ["height", "sheen"]
    for clip in generated(16000)[1:3]:
        (ratings,) = session.run(["ratings"], {"waveform": clip[None]})
        assert ratings[0] == pytest.approx([*recognizer.predict(clip, 16000).ratings.values()], rel=1e-3)

    loaded = emotion.load("model.onnx")
    assert (loaded.regression, loaded.speech_test, loaded.lengths) == (True, False, recognizer.lengths)
    assert loaded.ranges == {"height": (80, 300), "sheen": (200, 2000)}
    ours, theirs = ([each.predict(LONG, 16000), *each.timeline(LONG, 16000)] for each in (loaded, recognizer))
    assert_same_answers(ours, theirs, rel=1e-3)


def test_whisper_agrees_at_any_length_and_takes_its_encoder_along(tmp_path):
    folder = save_whisper(tmp_path / "encoder")
    saved = untrained({"kind": "whisper", "name": str(folder)}, {"kind": "meslin"})
    pipeline, clips = saved.pipeline, generated(16000)
    with torch.no_grad():
        embeddings, steps = pipeline.encode(*pipeline.trim(*pad([*map(torch.from_numpy, clips)])))
        truth = torch.arange(len(clips)) % 3
        list(pipeline.model.fit(Examples(list(embeddings), steps, truth, torch.arange(len(clips)))))
        pipeline.temperature.fill_(pipeline.target.initial_temperature(pipeline.model(embeddings, steps), truth))
    onnx_export.export(saved, tmp_path / "model.onnx")
    shutil.rmtree(folder)
    assert_agreement(tmp_path / "model.onnx", pipeline, [*clips, with_digital_pause(16000), clips[1][2000:2400]])
    ours, theirs = emotion.load(tmp_path / "model.onnx"), emotion.Recognizer(pipeline)
    assert_same_answers(ours.timeline(LONG, 16000), theirs.timeline(LONG, 16000), abs=1e-3)


def test_what_onnx_cannot_hold_is_refused_before_tracing(tmp_path, monkeypatch):
    frontend = {"kind": "whisper", "name": str(save_whisper(tmp_path / "encoder"))}
    with pytest.raises(InputError, match=r"frontend\.precision=float32"):
        onnx_export.export(untrained(frontend | {"precision": "bfloat16"}, {"kind": "meslin"}), tmp_path / "a.onnx")
    monkeypatch.setattr(onnx_export, "LARGEST_FILE", 100_000)
    with pytest.raises(InputError, match="more than an ONNX file holds"):
        onnx_export.export(untrained(frontend, {"kind": "meslin"}), tmp_path / "a.onnx")


def test_a_spectrum_of_whisper_s_size_keeps_its_precision():
    """ONNX Runtime's own transform errs by 7e-6, which moved a whisper-small model's probabilities by 0.002."""

    class Spectra(torch.nn.Module):
        def forward(self, waveform):
            return power_spectrum(waveform.unfold(1, 400, 160), 400)

    clip = speak(Voice(), 1)[None]
    session = onnxruntime.InferenceSession(onnx_export._trace(Spectra(), 16000, ["power"]).SerializeToString())
    exact = np.abs(np.fft.rfft(torch.from_numpy(clip).double().unfold(1, 400, 160).numpy()))
    assert np.abs(np.sqrt(session.run(None, {"waveform": clip})[0]) - exact).max() < 1e-6 * exact.max()
