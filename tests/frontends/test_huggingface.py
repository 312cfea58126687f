import copy
import json
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from emotion.errors import InputError
from emotion.frontends.huggingface import HuggingFace
from emotion.inference.model_file import SavedModel, load_model, read_file, save_model, write_file
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad
from tests.frontends.encoders import ENCODERS, alone, relative_error, save_encoder, speech

hub = pytest.importorskip("huggingface_hub")
transformers = pytest.importorskip("transformers")

COMMIT = "5" * 40


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return cache(lambda name: str(save_encoder(name, tmp_path_factory.mktemp(name))))


@pytest.fixture(scope="module", params=ENCODERS)
def encoder(request, saved):
    return saved(request.param)


@pytest.fixture(scope="module")
def frozen(encoder):
    return HuggingFace(encoder)


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved("wavlm-large"), tmp_path / "encoder"))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def stock_inputs(name, waveform):
    """A lone clip has no padding, except that w2v-BERT's extractor fills up an odd frame and masks it."""
    inputs = transformers.AutoFeatureExtractor.from_pretrained(name)(
        waveform.numpy(), sampling_rate=16000, return_tensors="pt", return_attention_mask=True
    )
    mask = inputs.pop("attention_mask")
    (values,) = inputs.values()
    return values[:, : mask.sum()]


@torch.no_grad()
def stock_features(name, waveforms, layers):
    model = transformers.AutoModel.from_pretrained(name).eval()
    for waveform in waveforms:
        states = model(stock_inputs(name, waveform), output_hidden_states=True).hidden_states
        yield torch.cat([states[layer][0] for layer in layers], dim=1)


def test_a_batch_agrees_with_transformers_clip_by_clip(encoder, device):
    clips = [speech(1, level, seed=size)[-size:] + 0.01 for size, level in {16000: 0.9, 8161: 0.01, 3000: 0.3}.items()]
    waveforms, lengths = pad(clips)
    for row, length in zip(waveforms, lengths, strict=True):
        row[length:] = torch.nan
    frontend = HuggingFace(encoder, layers=[3, 1]).to(device).train()
    features, frames = frontend(waveforms.to(device), lengths.to(device))
    assert (len(frontend.encoder.layers), frontend.width, frontend.hop) == (3, 32, 0.02)
    for row, count, stock in zip(features.cpu(), frames.tolist(), stock_features(encoder, clips, [1, 3]), strict=True):
        assert count == len(stock)
        assert relative_error(row[:count], stock) < 1e-4
        assert not row[count:].any()


@pytest.mark.parametrize("name", ["wav2vec2", "wavlm-large", "w2v-bert"])
@pytest.mark.parametrize("samples", [8000, 8160])
def test_preprocessing_agrees_with_the_feature_extractor(saved, name, samples):
    clip = speech(1)[:samples] + 0.05
    inputs, lengths = HuggingFace(saved(name)).preprocess(*pad([clip, speech(1)]))
    assert relative_error(inputs[0, : lengths[0]], stock_inputs(saved(name), clip)[0]) < 1e-4


@settings(max_examples=8)
@given(sizes=st.lists(st.integers(1, 4000), min_size=2, max_size=3), level=st.sampled_from([0.0, 1e-3, 1.0]))
def test_no_clip_is_changed_by_its_batch_however_short_or_quiet(frozen, sizes, level):
    clips = [level * torch.randn(size, generator=torch.Generator().manual_seed(size)) for size in sizes]
    features, frames = frozen(*pad(clips))
    assert frames.min() >= 1
    for clip, row, count in zip(clips, features, frames, strict=True):
        assert relative_error(row[:count], alone(frozen, clip)) < 1e-4


@pytest.mark.parametrize(("name", "shortest"), [("wav2vec2", 400), ("w2v-bert", 560)])
def test_a_long_clip_is_encoded_in_equal_pieces(saved, name, shortest):
    frontend, long, short = HuggingFace(saved(name), layers=[1]), speech(1).repeat(31), speech(1)[:100]
    features, frames = frontend(*pad([long, short]))
    assert (frames.tolist(), frontend.shortest) == ([1548, 1], shortest)
    torch.testing.assert_close(features[0], torch.cat([alone(frontend, half) for half in long.chunk(2)]))


def test_a_frozen_encoder_saves_no_weights_and_ignores_autocast(frozen):
    clip = speech(0.3)
    assert frozen.frozen
    assert list(frozen.state_dict()) == ["centre", "spread"]
    with torch.autocast("cpu"):
        features = alone(frozen, clip)
    assert torch.equal(features, alone(frozen, clip))


def test_threads_can_share_an_encoder(saved):
    frontend, clips = HuggingFace(saved("w2v-bert")), [speech(0.2 + 0.05 * seed, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda clip: alone(frontend, clip), clips))
    torch.testing.assert_close(together, [alone(frontend, clip) for clip in clips])


@pytest.mark.parametrize("trainable", [0, 1])
def test_bfloat16_is_close(encoder, frozen, trainable):
    batch = pad([speech(0.5), speech(0.3)])
    features = HuggingFace(encoder, precision="bfloat16", trainable_layers=trainable)(*batch)[0].detach()
    assert features.dtype == torch.float32
    assert 0 < relative_error(features, frozen(*batch)[0]) < 0.03


@pytest.mark.parametrize("trainable", [1, "all"])
def test_tuning_starts_from_the_frozen_features_and_reaches_every_weight(encoder, frozen, trainable):
    batch = pad([speech(0.5), speech(0.3)])
    frontend = HuggingFace(encoder, trainable_layers=trainable).train()
    torch.testing.assert_close(frontend(*batch), frozen(*batch))
    frontend = copy.deepcopy(pickle.loads(pickle.dumps(frontend)))
    weights = dict(frontend.named_parameters())
    assert frontend.state_dict().keys() == weights.keys() | {"centre", "spread"}
    assert all(".layers.2." in name for name in weights) == (trainable == 1)
    with torch.autocast("cpu"):
        features = frontend(*batch)[0]
    assert features.dtype == torch.float32
    assert 1e-4 < relative_error(features.detach(), frozen(*batch)[0]) < 0.1
    features.square().mean().backward()
    assert all(weight.dtype == torch.float32 and weight.grad.isfinite().all() for weight in weights.values())


@pytest.mark.parametrize("trainable", [-1, 4])
def test_trainable_layers_must_run(folder, trainable):
    with pytest.raises(InputError, match="a number from 0 to 3"):
        HuggingFace(str(folder), trainable_layers=trainable)


def test_transformers_is_silent_and_keeps_its_settings(folder, capfd, caplog, recwarn, monkeypatch):
    monkeypatch.setattr(transformers.logging.get_logger(), "propagate", True)
    verbosity = transformers.logging.get_verbosity()
    capfd.readouterr()
    HuggingFace(str(folder))(*pad([speech(0.3), speech(0.2)]))
    assert (*capfd.readouterr(), caplog.text, recwarn.list) == ("", "", "", [])
    assert transformers.logging.get_verbosity() == verbosity


def test_shards_and_pickled_tensors_give_the_same_encoder(folder, tmp_path):
    clip, whole = speech(0.3), HuggingFace(str(folder))
    sharded = save_encoder("wavlm-large", tmp_path / "sharded", max_shard_size="20KB")
    assert len(list(sharded.glob("*.safetensors"))) > 1
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    for other in (sharded, folder):
        assert torch.equal(alone(HuggingFace(str(other), whole.revision), clip), alone(whole, clip))


def test_a_processors_settings_are_read(folder):
    extractor = json.loads((folder / "preprocessor_config.json").read_text())
    (folder / "preprocessor_config.json").unlink()
    assert HuggingFace(str(folder)).extractor.normalise
    (folder / "processor_config.json").write_text(json.dumps({"feature_extractor": extractor}))
    assert not HuggingFace(str(folder)).extractor.normalise


def test_nothing_in_a_checkpoint_is_executed(folder):
    class Touch:
        def __reduce__(self):
            return Path.touch, (folder / "ran",)

    (folder / "custom.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit(folder / "config.json", auto_map={"AutoModel": "custom.Model"}, attn_implementation="no such kernel")
    HuggingFace(str(folder))
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Touch()}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="not safe to open"):
        HuggingFace(str(folder))
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "whisper"}, "Use frontend=whisper"),
        ({"model_type": "bert"}, "is a bert model.* takes wav2vec2"),
        ({"quantization_config": {"load_in_8bit": True}}, "is quantised"),
        ({"position_embeddings_type": "rotary"}, "rotary positions"),
        ({"num_hidden_layers": 12}, r"lack encoder\.layers\.4\."),
        ({"intermediate_size": 8}, "lack .*feed_forward"),
        ({"num_hidden_layers": "four"}, "cannot build"),
        ({"num_attention_heads": 3}, "cannot build"),
    ],
)
def test_a_config_that_cannot_be_used_is_explained(folder, changes, cause):
    edit(folder / "config.json", **changes)
    with pytest.raises(InputError, match=cause):
        HuggingFace(str(folder))


def test_an_index_reaches_only_its_own_folder(folder):
    (folder / "model.safetensors").rename(folder.parent / "outside.safetensors")
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"weight": "../outside.safetensors"}}')
    with pytest.raises(InputError, match="files that lie beside it"):
        HuggingFace(str(folder))


@pytest.mark.parametrize("file", ["config.json", "preprocessor_config.json", "model.safetensors"])
def test_a_changed_folder_is_refused(folder, file):
    revision = HuggingFace(str(folder)).revision
    if file.endswith(".json"):
        edit(folder / file, layer_norm_eps=0.1, do_normalize=True)
    else:
        save_file({key: tensor + 0.01 for key, tensor in load_file(folder / file).items()}, folder / file)
    with pytest.raises(InputError, match="has changed since"):
        HuggingFace(str(folder), revision)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"install -e '\.\[huggingface\]"):
        HuggingFace()


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    """The files that are fetched from a mock hub, on which every repository is one sharded encoder."""
    remote, fetched = save_encoder("wav2vec2", tmp_path / "remote", max_shard_size="20KB"), []

    def download(name, file, revision):
        path = tmp_path / "hub" / f"models--{name.replace('/', '--')}" / "snapshots" / COMMIT / file
        if not path.exists():
            fetched.append(file)
            if not (remote / file).exists():
                raise hub.errors.EntryNotFoundError(file)
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(remote / file, path)
        return path

    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub, "hf_hub_download", download)
    return fetched


@pytest.fixture
def tuned_model(mock_hub, tmp_path):
    """The file and the front end of a model on friend/encoder, whose top layer has changed."""
    frontend = {"kind": "huggingface", "name": "friend/encoder", "trainable_layers": 1}
    pipeline = Pipeline(labels=["a", "b"], frontend=frontend, model={"kind": "lstm"})
    for weights in pipeline.frontend.parameters():
        weights.data += 0.1
    save_model(tmp_path / "model.safetensors", SavedModel(pipeline, frozenset(), synthetic=False))
    mock_hub.clear()
    return tmp_path / "model.safetensors", pipeline.frontend


def test_a_model_file_holds_the_tuned_weights_and_finds_the_rest_in_the_cache(tuned_model, mock_hub):
    (path, frontend), clip = tuned_model, speech(0.3)
    loaded = load_model(path).pipeline.frontend
    assert (loaded.revision, mock_hub) == (COMMIT, [])
    assert torch.equal(alone(loaded, clip), alone(frontend, clip))


@pytest.mark.parametrize("missing", ["config.json", "preprocessor_config.json", "*.index.json", "model-00002-*"])
def test_a_model_file_downloads_no_file_unasked(tuned_model, mock_hub, tmp_path, missing):
    next((tmp_path / "hub").rglob(missing)).unlink()
    with pytest.raises(InputError, match=f"hf download friend/encoder .* --revision {COMMIT}"):
        load_model(tuned_model[0])
    assert not mock_hub


def test_a_model_file_may_download_an_official_encoder(tuned_model, mock_hub):
    header, tensors = read_file(tuned_model[0])
    header["pipeline"]["frontend"]["name"] = "facebook/wav2vec2-base"
    write_file(tuned_model[0], header, tensors)
    assert load_model(tuned_model[0]).pipeline.frontend.name == "facebook/wav2vec2-base"
    assert "model.safetensors.index.json" in mock_hub
