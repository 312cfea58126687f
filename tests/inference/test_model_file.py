import inspect
import json
import pickle
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save

import emotion
from emotion.data.voice import Voice, speak
from emotion.errors import InputError
from emotion.frontends import FRONT_ENDS, Acoustic
from emotion.inference.model_file import SavedModel, load_model, read_file, save_model, write_file
from emotion.models.meslin import MESLiN
from emotion.pipeline.pipeline import Pipeline
from tests.inference.sounds import RATE, wav_bytes

SPEECH = speak(Voice(), 1.0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.fixture
def forged(trained, path):
    """Writes the trained model with a change to its header, and the checksum to match."""

    def forge(change):
        header, tensors = read_file(trained.model_path)
        change(header)
        write_file(path, header, tensors)
        return path

    return forge


def test_the_default_model_is_small(trained):
    assert trained.model_path.stat().st_size < 2_000_000


@pytest.mark.parametrize(
    ("part", "change"),
    [("lengths", lambda old: old + 1), ("strides", lambda old: 0 * old), ("words", lambda old: old.float())],
)
def test_a_sketch_that_would_be_read_out_of_bounds_is_refused(trained, path, part, change):
    header, tensors = read_file(trained.model_path)
    write_file(path, header, tensors | {f"training_sketch.{part}": change(tensors[f"training_sketch.{part}"])})
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_a_new_process_gives_the_same_answer_without_the_training_libraries(trained, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_bytes(SPEECH))
    script = "import sys, emotion.cli; emotion.cli.main(); print(*sys.modules)"
    words = [sys.executable, "-c", script, "predict", trained.model_path, tmp_path / "a.wav", "--json"]
    answer, modules = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    expected = emotion.load(trained.model_path).predict(SPEECH, RATE).probabilities
    assert json.loads(answer)["probabilities"] == pytest.approx(expected, abs=1e-6)
    slow = {"lightning", "hydra", "omegaconf", "sklearn", "pandas", "matplotlib", "triton", "torch._dynamo", "sympy"}
    assert not slow & set(modules.split())


@pytest.mark.parametrize("model", [{"kind": "meslin", "units": 16, "leak_rates": [0.5]}, {"kind": "lstm", "units": 8}])
def test_other_settings_than_the_defaults_are_kept(path, model):
    pipeline = Pipeline(labels=["a", "b"], frontend={"kind": "mfcc", "hop": 0.02}, model=model, level=False)
    for weights in pipeline.state_dict().values():
        if weights.is_floating_point():
            weights += 0.01 * torch.rand_like(weights)
    save_model(path, SavedModel(pipeline, frozenset(), synthetic=False))
    assert emotion.load(path).predict(SPEECH, RATE) == emotion.Recognizer(pipeline).predict(SPEECH, RATE)


def test_new_defaults_do_not_alter_an_old_model(trained, monkeypatch):
    before = emotion.load(trained.model_path).predict(SPEECH, RATE)

    def revised(sample_rate: int = 8000, **settings):
        frontend = Acoustic(sample_rate, **settings)
        frontend.streams = frontend.streams[::-1]
        frontend.declare_scaling(frontend.centre + 1, 2 * frontend.spread)
        return frontend

    revised.__signature__ = inspect.signature(Acoustic)
    monkeypatch.setitem(FRONT_ENDS._factories, "acoustic", revised)
    monkeypatch.setitem(Pipeline.__init__.__kwdefaults__, "level", False)
    for name, value in {"units": 32, "pooling": "last", "washout": 5, "spectral_radius": 0.5}.items():
        monkeypatch.setitem(MESLiN.__init__.__kwdefaults__, name, value)
    assert emotion.load(trained.model_path).predict(SPEECH, RATE) == before


def test_a_cut_or_a_flipped_bit_anywhere_is_noticed(trained, path):
    content = trained.model_path.read_bytes()
    header_end = 8 + int.from_bytes(content[:8], "little")
    for position in [*range(10), *range(10, header_end, 11), *range(header_end, len(content), 9973), len(content) - 1]:
        flipped = content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]
        for damaged in (content[:position], flipped):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"model\.safetensors.* damaged"):
                load_model(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The file was executed.",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (save({"weight": torch.ones(2)}), "holds tensors, but it is not an emotion model"),
        (pickle.dumps(Trap()), "a checkpoint"),
        (wav_bytes(SPEECH), "the model comes first"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"some text", "not an emotion model"),
        (b"\x08\x0a\x12\x07pytorch\x1a\x062.11.0", "an exported file, which only predicts"),
    ],
    ids=["tensors", "pickle", "audio", "pointer", "text", "exported"],
)
def test_a_file_of_another_kind_is_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_a_missing_file_and_a_folder_are_named(path):
    with pytest.raises(InputError, match="no model file"):
        load_model(path)
    with pytest.raises(InputError, match="is a folder"):
        load_model(path.parent)


def test_a_newer_format_asks_for_an_upgrade(forged):
    with pytest.raises(InputError, match="format 3, from a newer version"):
        load_model(forged(lambda header: header.update(format=3)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frontend": {"kind": "wavelets"}}, "no front end 'wavelets'.*install that package"),
        ({"model": {"kind": "os.system", "command": "true"}}, "no model 'os.system'"),
        ({"model": {"kind": "meslin", "_target_": "os.system"}}, "no setting '_target_'"),
        ({"model": {"kind": "meslin", "units": 10**9}}, "cannot be used"),
        ({"model": {"kind": "meslin", "kernels": 256}}, "far larger"),
        ({"model": {"kind": "lstm", "units": 1024, "layers": 4}}, "far larger"),
        ({"model": {"kind": "meslin", "units": 2000}}, "far larger"),
        ({"model": {"kind": "meslin", "units": 1, "leak_rates": [1] * 20_000}}, "far larger"),
        ({"model": {"kind": "mlp", "units": 10_000}, "labels": [*map(str, range(5000))]}, "far larger"),
        ({"model": {"kind": "adaboost", "units": 1000, "rounds": 1000}}, "far larger"),
        ({"model": {"kind": "nearest_neighbor"}, "labels": [*map(str, range(30_000))]}, "far larger"),
        ({"model": {"kind": "svm"}, "labels": [*map(str, range(5000))]}, "far larger"),
        ({"frontend": {"kind": "mfcc", "sample_rate": 10**10}}, "cannot be used"),
        ({"model": {"kind": "meslin", "units": 32}}, "do not make a model"),
        ({"labels": ["a", "a", "b", "c"]}, "distinct"),
        ({"seed": 10**30}, "damaged"),
        ({"model": None}, "damaged"),
    ],
)
def test_unusable_settings_are_refused(forged, settings, message):
    with pytest.raises(InputError, match=message):
        load_model(forged(lambda header: header["pipeline"].update(settings)))


def test_streams_must_lie_within_the_features(forged):
    with pytest.raises(InputError, match="streams"):
        load_model(forged(lambda header: header["streams"][0].append(10**6)))
