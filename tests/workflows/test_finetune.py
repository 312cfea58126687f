"""`experiment=finetune`, on a very small encoder with random weights."""

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from safetensors.torch import load_file

import emotion
from emotion.data.sources import load_manifest
from emotion.pipeline.pipeline import Pipeline
from emotion.training import GradientModule, MixtureModule, SpeechDataModule
from emotion.workflows.crossvalidation import CrossValidation
from tests.frontends.encoders import save_encoder
from tests.training.runs import listing, predictions, probabilities, table
from tests.training.sequences import trainer


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    save_encoder("w2v-bert", folder := tmp_path_factory.mktemp("encoder"))
    return folder


@pytest.fixture
def data_for(encoder, voices, cache_dir):
    def build(trainable_layers):
        manifest = load_manifest({"kind": "folder", "path": voices}, cache_dir)
        frontend = {"kind": "huggingface", "name": str(encoder), "trainable_layers": trainable_layers}
        pipeline = Pipeline(labels=manifest.labels, frontend=frontend, model={"kind": "meslin"})
        return SpeechDataModule(manifest, pipeline, batch_size=32, cache_dir=cache_dir)

    return build


def test_it_starts_as_the_frozen_model(data_for, device):
    frozen, tuned = data_for(0), data_for("all")
    still = GradientModule(tuned.pipeline, lambda groups: torch.optim.SGD(groups, lr=0), frontend_learning_rate=0)
    answers = []
    for module, data in ((MixtureModule(frozen.pipeline), frozen), (still, tuned)):
        fitter = trainer(max_epochs=1, accelerator=device.type)
        fitter.fit(module, data)
        answers.append(fitter.predict(module, data)[0])
    first, second = (each["probabilities"][each["utterances"].argsort()] for each in answers)
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_each_epoch_has_fresh_copies_and_the_loss_falls(data_for, device):
    torch.manual_seed(0)
    data, heard = data_for("all"), []
    listen = LambdaCallback(
        on_train_batch_start=lambda _, __, batch, ___: heard.extend(batch.sequences.square().sum((1, 2)).tolist())
    )
    fitter = trainer(max_epochs=8, accelerator=device.type, callbacks=[listen])
    fitter.fit(module := GradientModule(data.pipeline, frontend_learning_rate=0.003), data)
    utterances = len(data.fold.training)
    # Two in three are copies. A cache could hold only three versions of each utterance.
    assert len({round(energy, 2) for energy in heard}) > 4 * utterances
    losses = [figures["train/loss"] for figures in module.history]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])


@pytest.mark.parametrize("others", [["trainer.precision=bf16-mixed"], ["model=lstm", "model.crop=0.5"]], ids=str)
def test_the_file_holds_the_weights_that_changed(others, encoder, train, command, voices, cache_dir, tmp_path):
    chosen = "experiment=finetune", "frontend=huggingface", f"frontend.name={encoder}", "frontend.trainable_layers=1"
    run = train(*chosen, *others, "trainer.max_epochs=1", "protocol=holdout", "protocol.repeats=1")
    recognizer = emotion.load(run.model_path)
    before = Pipeline(**recognizer.pipeline.settings).frontend
    saved = {name.removeprefix("frontend."): value for name, value in load_file(run.model_path).items()}
    tuned = dict(before.named_parameters())
    assert {name for name in saved if "layers" in name} == set(tuned)
    assert all(".layers.2." in name for name in tuned)
    assert np.mean([not torch.equal(saved[name], value) for name, value in tuned.items()]) > 0.9

    if others[0] != "model=lstm":
        assert torch.corrcoef(torch.stack([saved["typical_frame"], saved["model.mixture.centre"]]))[0, 1] > 0.9

    data = "data=folder", f"data.path={voices}", f"cache_dir={cache_dir}", "hydra.run.dir=again"
    assert command("evaluate", run.model_path, *data).status == 0
    rows = predictions(type(run)(tmp_path / "again", {}))[::9]
    expected = [[*recognizer.predict(row["path"]).probabilities.values()] for row in rows]
    np.testing.assert_allclose(probabilities(rows), expected, atol=1e-3)


def test_no_speaker_that_tuned_the_encoder_calibrates_it(encoder, train, voices, tmp_path, monkeypatch):
    def spy(study, pipeline, validation, held_out=CrossValidation._held_out):
        calls.append(validation)
        return held_out(study, pipeline, validation)

    calls, rows = [], listing(voices)
    monkeypatch.setattr(CrossValidation, "_held_out", spy)
    split = [
        [path, label, f"{speaker}x{path.stem}", "test" if speaker == "s01" else "train"]
        for path, label, speaker in rows
    ]
    data = *table(tmp_path / "table.csv", split, ("path", "label", "speaker", "split")), "protocol=given"
    train(
        *data,
        "experiment=finetune",
        "frontend=huggingface",
        f"frontend.name={encoder}",
        "trainer.max_epochs=1",
        "augment=none",
    )
    assert len(calls) == 1


@pytest.mark.parametrize(("override", "message"), [("model=svm", "no gradient steps"), ("adapt=speakers", "frozen")])
def test_what_cannot_be_tuned_is_refused(override, message, encoder, train):
    with pytest.raises(emotion.InputError, match=message):
        train("experiment=finetune", "frontend=huggingface", f"frontend.name={encoder}", override)
