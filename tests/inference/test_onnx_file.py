"""Exported files that are foreign, damaged or unsafe. The `onnx` package writes them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emotion
from emotion.errors import InputError
from emotion.inference.onnx_file import ModelInfo, file_content, parsed
from emotion.inference.onnx_wire import metadata, metadata_entry

onnx = pytest.importorskip("onnx")
helper, parser = onnx.helper, pytest.importorskip("onnx.parser")

INFO = ModelInfo(["a", "b"], 16000, 400, 9.0, 4.0, None, neutral_scores={}, speech_test=False, synthetic=False)
SOUND = np.sin(np.arange(16000, dtype=np.float32))


def small_model():
    """Its probabilities are always 1/4 and 3/4."""
    return parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20], producer_name: "pytorch">
        small (float[1, samples] waveform) => (float[1, 2] probabilities)
        <float[1, 2] odds = {1, 3}, float[1] one = {1}> {
            logits = Log(odds)
            probabilities = Softmax(logits)
            familiar = Identity(one)
            seconds = Identity(one)
            summary = Identity(odds)
            scores = Identity(logits)
        }
    """)


def content_of(model, trimmer=None, info=INFO):
    return file_content(model.SerializeToString(), (trimmer or small_model()).SerializeToString(), info)


def edited(content, change):
    model = onnx.load_from_string(content)
    helper.set_model_props(model, change({entry.key: entry.value for entry in model.metadata_props}))
    return model.SerializeToString()


GOOD = content_of(small_model())
RELEASED_KEYS = ("labels", "sample_rate", "shortest_samples", "synthetic", "emotion_version")


@pytest.fixture
def load(tmp_path):
    def run(content, name="model.onnx"):
        (tmp_path / name).write_bytes(content)
        return emotion.load(tmp_path / name)

    return run


@pytest.mark.parametrize("name", ["model.onnx", "MODEL.ONNX", "download", "model.safetensors"])
def test_a_file_opens_under_any_name(load, name):
    assert load(GOOD, name).predict(SOUND, 16000).probabilities == pytest.approx({"a": 0.25, "b": 0.75})


def test_a_model_file_opens_under_the_name_of_an_exported_one(trained, tmp_path):
    assert emotion.load(shutil.copy(trained.model_path, tmp_path / "model.onnx")).pipeline


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an emotion model"),
        (b"RIFF\x24\0\0\0WAVEfmt ", "not an emotion model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (small_model().SerializeToString(), "not written by `emotion export`"),
        (GOOD[:100], "cut off"),
        (GOOD.replace(np.float32(3).tobytes(), np.float32(4).tobytes()), "checksum"),
        (edited(GOOD, lambda entries: entries | {"labels": '["b", "a"]'}), "checksum"),
        (edited(GOOD, lambda entries: {key: entries[key] for key in RELEASED_KEYS}), "Export the model again"),
        (edited(GOOD, lambda entries: entries | {"emotion_format": "2"}), "newer version"),
        (content_of(onnx.ModelProto()), "cannot be run"),
        (content_of(small_model(), info=replace(INFO, ranges=[(0, 1)])), "cannot be run"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause_and_nothing_else_is_printed(load, capfd, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)
    assert capfd.readouterr() == ("", "")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="no model file"):
        emotion.load(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("name", "value"),
    [("labels", ["a", "a"]), ("labels", 3), ("sample_rate", 10**9), ("shortest_samples", 0), ("piece_seconds", "4")],
)
def test_senseless_facts_are_refused_despite_a_right_checksum(load, name, value):
    info = replace(INFO)
    object.__setattr__(info, name, value)
    with pytest.raises(InputError, match="cannot be used"):
        load(content_of(small_model(), info=info))


def test_a_graph_that_does_not_fit_its_labels_gets_a_message(load):
    recognizer = load(content_of(small_model(), info=replace(INFO, labels=["a", "b", "c"])))
    with pytest.raises(InputError, match="cannot be run"):
        recognizer.predict(SOUND, 16000)


def test_every_cut_and_every_changed_byte_is_noticed():
    for at in range(len(GOOD)):
        for content in (GOOD[:at], GOOD[:at] + bytes([GOOD[at] ^ 1 << at % 8]) + GOOD[at + 1 :]):
            with pytest.raises(InputError):
                parsed(memoryview(content), "model.onnx")


def external():
    tensor = helper.make_tensor("odds", onnx.TensorProto.FLOAT, [1, 2], bytes(8), raw=True)
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    tensor.ClearField("raw_data")
    return tensor


def sparse():
    return helper.make_sparse_tensor(external(), helper.make_tensor("at", onnx.TensorProto.INT64, [1], [0]), [2])


def holding(value):
    return helper.make_node("Constant", [], ["held"], value=value)


def inner_graph():
    return helper.make_graph([], "inner", [], [], [external()])


UNSAFE = {
    "weights": lambda model: model.graph.initializer.append(external()),
    "sparse weights": lambda model: model.graph.sparse_initializer.append(sparse()),
    "constant": lambda model: model.graph.node.append(holding(external())),
    "constants": lambda model: model.graph.node.append(holding([external()])),
    "sparse constant": lambda model: model.graph.node.append(holding(sparse())),
    "sparse constants": lambda model: model.graph.node.append(holding([sparse()])),
    "branch": lambda model: model.graph.node.append(holding(inner_graph())),
    "branches": lambda model: model.graph.node.append(holding([inner_graph()])),
    "function": lambda model: model.functions.add().node.append(holding(external())),
    "training": lambda model: model.training_info.add().algorithm.CopyFrom(inner_graph()),
    "operator": lambda model: model.graph.node.append(helper.make_node("EPContext", [], [], domain="com.microsoft")),
}


@pytest.mark.parametrize("place", UNSAFE)
def test_nothing_in_a_file_can_name_another(load, place):
    UNSAFE[place](model := small_model())
    for content in (content_of(model), content_of(small_model(), trimmer=model)):
        with pytest.raises(InputError, match=r"cannot be used \(it (refers to data in another file|holds)"):
            load(content)


@given(st.dictionaries(st.text(), st.text() | st.just("é" * 20_000)))
def test_metadata_is_read_and_written_as_onnx_does(entries):
    model = small_model()
    ours = model.SerializeToString() + b"".join(metadata_entry(*entry) for entry in entries.items())
    helper.set_model_props(model, entries)
    assert onnx.load_from_string(ours) == model
    assert metadata(memoryview(model.SerializeToString())) == entries


@given(st.binary())
def test_random_bytes_are_refused(content):
    with pytest.raises(InputError):
        parsed(memoryview(content), "model.onnx")
