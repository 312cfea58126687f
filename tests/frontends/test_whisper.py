import copy
import json
import pickle
import shutil

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import emotion
from emotion.errors import InputError
from emotion.frontends.pretrained import whisper_encoder
from emotion.frontends.pretrained.base import middle_layers
from emotion.frontends.whisper import Whisper
from emotion.inference.model_file import SavedModel, load_model, read_file, save_model, write_file
from emotion.kernels.precision import without_tf32
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad
from tests.frontends.encoders import alone, relative_error, save_whisper, speech

hub = pytest.importorskip("huggingface_hub")
transformers = pytest.importorskip("transformers")

TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def tiny():
    return Whisper(TINY)


@pytest.fixture(scope="module")
def saved_folder(tmp_path_factory):
    return save_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def folder(saved_folder, tmp_path):
    return shutil.copytree(saved_folder, tmp_path / "encoder")


def change_weights(folder):
    weights = load_file(folder / "model.safetensors")
    weights["encoder.conv1.bias"] = weights["encoder.conv1.bias"] + 0.01
    save_file({name: tensor.clone() for name, tensor in weights.items()}, folder / "model.safetensors")


@torch.no_grad()
def stock_features(name, waveform, layers):
    """Transformers' feature extractor and encoder, the latter with its positions cut to the clip."""
    encoder = transformers.WhisperModel.from_pretrained(name, dtype=torch.float32).encoder.eval()
    extractor = transformers.WhisperFeatureExtractor(feature_size=encoder.config.num_mel_bins)
    frames = len(waveform) // 320
    log_mel = extractor(waveform.numpy(), sampling_rate=16000, return_tensors="pt").input_features[..., : 2 * frames]
    encoder.config.max_source_positions = frames
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:frames])
    states = encoder(log_mel, output_hidden_states=True).hidden_states
    return torch.cat([states[layer][0] for layer in layers], dim=1)


def test_agrees_with_transformers(device):
    waveform = speech(1.5)
    ours = alone(Whisper(TINY).to(device), waveform.to(device)).cpu()
    assert relative_error(ours, stock_features(TINY, waveform, [1, 2, 3])) < 1e-4


def test_a_folder_in_half_precision_agrees_with_transformers_over_30_s(saved_folder):
    waveform = speech(30)
    ours = alone(Whisper(str(saved_folder), layers=[1, 3]), waveform)
    assert relative_error(ours, stock_features(saved_folder, waveform, [1, 3])) < 1e-4


def test_a_batch_changes_no_clip(device):
    whisper = Whisper(TINY).to(device)
    sizes = {16000: 0.9, 8161: 0.001, 8000: 0.3, 400: 0.05}
    clips = [speech(1, level, seed=size)[-size:].to(device) for size, level in sizes.items()]
    waveforms, lengths = pad(clips)
    for row, length in zip(waveforms, lengths, strict=True):
        row[length:] = torch.nan
    features, frames = whisper(waveforms, lengths)
    assert frames.tolist() == [50, 26, 25, 1]
    for clip, row, count in zip(clips, features, frames, strict=True):
        assert relative_error(row[:count], alone(whisper, clip)) < 1e-4
        assert not row[count:].any()


def test_a_long_clip_is_encoded_in_equal_pieces(saved_folder):
    whisper, long, short = Whisper(str(saved_folder)), speech(31), speech(1)
    features, frames = whisper(*pad([long, short]))
    assert frames.tolist() == [1550, 50]
    torch.testing.assert_close(features[0], torch.cat([alone(whisper, half) for half in long.chunk(2)]))
    torch.testing.assert_close(features[1, :50], alone(whisper, short))


def test_bfloat16_is_close(tiny):
    waveform = speech(1)
    assert 0 < relative_error(alone(Whisper(TINY, precision="bfloat16"), waveform), alone(tiny, waveform)) < 0.03


@pytest.mark.parametrize(("count", "first", "last"), [(1, 1, 1), (4, 1, 3), (6, 2, 4), (12, 3, 8), (32, 8, 22)])
def test_the_middle_layers_of_each_size(count, first, last):
    assert middle_layers(count) == list(range(first, last + 1))


def test_only_the_layers_that_are_used_are_built(tiny):
    assert len(tiny.encoder.layers) == 3


@pytest.mark.parametrize(
    ("trainable", "parts"),
    [(0, set()), (2, {"layers.1", "layers.2"}), ("all", {"first", "second", "layers.0", "layers.1", "layers.2"})],
)
def test_only_trainable_weights_are_saved(saved_folder, trainable, parts):
    whisper = Whisper(str(saved_folder), trainable_layers=trainable, precision="bfloat16")
    weights = dict(whisper.named_parameters())
    assert whisper.state_dict().keys() == weights.keys() | {"centre", "spread"}
    assert {".".join(name.split(".")[1 : 2 + ("layers" in name)]) for name in weights} == parts
    assert all(weight.dtype == torch.float32 for weight in weights.values())
    assert whisper.learns_by_gradients == bool(parts)


@pytest.mark.parametrize("trainable", [1, "all"])
def test_tuning_starts_from_the_frozen_features_and_reaches_every_weight(saved_folder, trainable):
    batch = pad([speech(0.5), speech(0.3)])
    whisper = copy.deepcopy(pickle.loads(pickle.dumps(Whisper(str(saved_folder), trainable_layers=trainable))))
    frozen = Whisper(str(saved_folder))
    torch.testing.assert_close(whisper(*batch), frozen(*batch))
    with torch.autocast("cpu"):
        features, unchanged = whisper(*batch)[0], frozen(*batch)[0]
    assert torch.equal(unchanged, frozen(*batch)[0])
    assert features.dtype == torch.float32
    assert 1e-4 < relative_error(features.detach(), unchanged) < 0.05
    features.square().mean().backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in whisper.parameters())


def test_the_model_file_names_the_encoder_and_works_offline(train, voices, monkeypatch):
    run = train("frontend=whisper", f"frontend.name={TINY}")
    assert run.metrics["uar"] > 0.4
    assert run.model_path.stat().st_size < 200_000
    with safe_open(run.model_path, "pt") as file:
        frontend = json.loads(file.metadata()["emotion"])["pipeline"]["frontend"]
    commit = hub.hf_hub_download(TINY, "config.json").split("/")[-2]
    assert (frontend["name"], frontend["revision"], frontend["layers"]) == (TINY, commit, [1, 2, 3])

    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    clip = next(voices.rglob("*.wav"))
    assert emotion.load(run.model_path).predict(clip).label == clip.parent.name
    assert Whisper(TINY).revision == commit
    with pytest.raises(InputError, match=r"not on this machine.*connection"):
        Whisper("someone/whisper-that-was-never-fetched")


def test_a_changed_or_missing_folder_is_refused(train, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    run = train("frontend=whisper", "frontend.name=encoder", "model=lstm", "trainer.max_epochs=1")
    monkeypatch.chdir(folder)
    emotion.load(run.model_path)
    change_weights(folder)
    with pytest.raises(InputError, match="has changed since"):
        emotion.load(run.model_path)
    folder.rename(folder.with_name("moved"))
    with pytest.raises(InputError, match="which is gone"):
        emotion.load(run.model_path)


def test_the_cache_follows_the_weights(folder):
    from emotion.training.cache import fingerprint as _fingerprint  # It needs PyAV, which the GPU's tests do without.

    def key():
        frontend = {"kind": "whisper", "name": str(folder)}
        return _fingerprint(Pipeline(labels=["a", "b"], frontend=frontend, model={"kind": "meslin"}), ())

    before = key()
    assert key() == before
    change_weights(folder)
    assert key() != before


def test_pickled_weights_are_not_loaded(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        Whisper(str(folder))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", b'{"model_type": "wav2vec2"}', "is a wav2vec2 model"),
        ("config.json", b"[", r"config\.json of .* is damaged"),
        ("config.json", b'{"model_type": "whisper"}', "does not describe a Whisper model"),
        ("model.safetensors", b"cut short", "is damaged"),
        ("model.safetensors", (2).to_bytes(8, "little") + b"{}", "lack the Whisper encoder's 'conv1.weight'"),
    ],
)
def test_a_folder_of_something_else_is_refused(folder, file, content, cause):
    (folder / file).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Whisper(str(folder))


@pytest.mark.parametrize("layers", [[], [0], [2, 5]])
def test_layers_must_exist(saved_folder, layers):
    with pytest.raises(InputError, match="numbers from 1 to 4"):
        Whisper(str(saved_folder), layers=layers)


def test_an_unknown_name_is_explained(tmp_path):
    with pytest.raises(InputError, match="There is no folder"):
        Whisper(str(tmp_path / "nothing"))
    with pytest.raises(InputError, match="neither a folder nor a model"):
        Whisper("no/such/folder")


def test_the_convolutions_are_not_rounded_to_tf32(saved_folder, monkeypatch):
    backend, precisions = torch.backends.cudnn.conv, []

    def convolve(*arguments, **options):
        precisions.append(backend.fp32_precision)
        return torch.conv1d(*arguments, **options)

    monkeypatch.setattr(whisper_encoder, "conv1d", convolve)
    monkeypatch.setattr(whisper_encoder, "without_tf32", lambda name, _: without_tf32(name, torch.device("cuda")))
    alone(Whisper(str(saved_folder)), speech(0.2))
    assert (precisions, backend.fp32_precision) == (["ieee", "ieee"], "tf32")


COMMIT = "5" * 40


@pytest.fixture
def downloads(saved_folder, tmp_path, monkeypatch):
    """The names that are asked of a mock hub, beside a cache that holds only friend/whisper."""
    asked = []
    snapshot = shutil.copytree(saved_folder, tmp_path / "hub/models--friend--whisper/snapshots" / COMMIT)
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub, "hf_hub_download", lambda name, file, revision: asked.append(name) or snapshot / file)
    return asked


@pytest.fixture
def model_naming(saved_folder, tmp_path):
    def write(**encoder):
        path, frontend = tmp_path / "model.safetensors", {"kind": "whisper", "name": str(saved_folder)}
        pipeline = Pipeline(labels=["a", "b"], frontend=frontend, model={"kind": "meslin"})
        save_model(path, SavedModel(pipeline, frozenset(), synthetic=False))
        header, tensors = read_file(path)
        header["pipeline"]["frontend"] = {"kind": "whisper", **encoder}
        write_file(path, header, tensors)
        return path

    return write


@pytest.mark.parametrize(
    ("encoder", "cause"),
    [
        ({"name": "stranger/anything"}, "not pinned"),
        ({"name": TINY, "revision": "main"}, "not pinned"),
        ({"name": "stranger/anything", "revision": COMMIT}, f"hf download stranger/anything .* --revision {COMMIT}"),
        ({"name": "friend/whisper", "revision": "6" * 40}, "hf download friend/whisper"),
        ({"name": f"{TINY}/../../stranger/anything", "revision": COMMIT}, "not a name"),
    ],
)
def test_a_model_file_downloads_nothing_unasked(model_naming, downloads, encoder, cause):
    with pytest.raises(InputError, match=cause):
        load_model(model_naming(**encoder))
    assert not downloads


@pytest.mark.parametrize("name", [TINY, "friend/whisper"])
def test_a_pinned_encoder_loads_if_it_is_official_or_cached(model_naming, downloads, name):
    assert load_model(model_naming(name=name, revision=COMMIT)).pipeline.frontend.name == name


def test_export_refuses_before_it_fetches_the_encoder(model_naming, downloads, command):
    done = command("export", model_naming(name=TINY, revision=COMMIT, precision="bfloat16"), "model.onnx")
    assert "in bfloat16 cannot be exported" in done.err
    assert not downloads


def test_each_column_is_named_for_its_layer(saved_folder):
    both, upper = (Whisper(str(saved_folder), layers=layers) for layers in ([1, 3], [3]))
    columns = [column for column in range(both.width) if both.cue_name([column]) == "layer 3"]
    torch.testing.assert_close(alone(both, speech(0.5))[:, columns], alone(upper, speech(0.5)))
