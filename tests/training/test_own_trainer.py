"""docs/lightning.md works as it is printed, and the classes suit Lightning's own strategies."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import emotion
from emotion.data.sources import load_manifest
from emotion.pipeline.pipeline import Pipeline
from emotion.training import GradientModule, MixtureModule, SpeechDataModule
from tests.training.sequences import trainer

PAGE = (Path(__file__).parents[2] / "docs" / "lightning.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def write_examples(folder):
    for code in examples("python") + examples("yaml"):
        path = folder / code.split()[1].rstrip(",")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code, "utf-8")


def data_for(voices, cache_dir, **model):
    manifest = load_manifest({"kind": "folder", "path": voices}, cache_dir)
    pipeline = Pipeline(labels=manifest.labels, frontend={"kind": "acoustic"}, model=model)
    return SpeechDataModule(manifest, pipeline, cache_dir=cache_dir)


def test_the_page_trains_a_network_that_the_command_uses(voices, tmp_path):
    write_examples(tmp_path)
    (tmp_path / "recordings").symlink_to(voices)
    variables = os.environ | {
        "XDG_CACHE_HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    done = subprocess.run(["sh", "-ec", examples("sh")[0]], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with (tmp_path / "logs/lightning_logs/version_0/metrics.csv").open() as file:
        assert {"train/loss", "validation/loss", "validation/uar", "test/uar"} <= set(next(csv.reader(file)))
    answers = re.findall(r"(\w+) .*% +recordings/s\d+/(\w+)/", done.stdout)
    assert len(answers) == 36
    assert np.mean([label == predicted for label, predicted in answers]) > 0.5


def test_the_commands_cross_validate_that_network(command, voices, cache_dir, tmp_path, monkeypatch):
    write_examples(tmp_path)
    monkeypatch.setenv("EMOTION_PLUGINS", "network.py")
    data = "data=folder", f"data.path={voices}", f"cache_dir={cache_dir}", "hydra.run.dir=run"
    done = command(
        "train",
        *data,
        "model=mine",
        "--config-dir",
        "myconf",
        "batch_size=4",
        "optimizer.lr=0.01",
        "trainer.max_epochs=6",
    )
    assert done.status == 0, done.err
    assert json.loads((tmp_path / "run/metrics.json").read_text())["uar"] > 0.4
    assert emotion.load("run/model.safetensors").predict(next(voices.glob("*/anger/*"))).label == "anger"


@pytest.mark.parametrize("line", examples("sh")[1].splitlines(), ids=["groups", "profiler", "scheduler"])
def test_the_page_s_commands_run(line, command, voices, cache_dir):
    done = command(
        *shlex.split(line)[1:], "data=folder", f"data.path={voices}", f"cache_dir={cache_dir}", "trainer.max_epochs=1"
    )
    assert done.status == 0, done.err


def test_a_saved_module_predicts_as_its_trainer_does(voices, cache_dir, tmp_path, device):
    data = data_for(voices, cache_dir, kind="meslin")
    fitter, module = trainer(accelerator=device.type, precision="bf16-mixed"), MixtureModule(data.pipeline)
    fitter.fit(module, data)
    module.save(tmp_path / "model.safetensors", data)
    (batch,), recognizer = fitter.predict(module, data), emotion.load(tmp_path / "model.safetensors")
    tested = [data.corpus.manifest.utterances[index] for index in batch["utterances"]]
    assert {utterance.speaker for utterance in tested} == {"s01"}
    expected = [[*recognizer.predict(utterance.path).probabilities.values()] for utterance in tested]
    np.testing.assert_allclose(batch["probabilities"], expected, atol=1e-3)


def test_copies_are_drawn_in_proportion_to_their_lengths(voices, cache_dir):
    data = data_for(voices, cache_dir, kind="lstm")
    data.setup("fit")
    sampler, shown = data.train_dataloader().sampler, []
    for epoch in range(300):
        sampler.set_epoch(epoch)
        shown += [index for draw in sampler for index in draw.indices]
    rows = sampler.examples.rows
    shares = rows["steps"] / np.bincount(rows["utterance"], rows["steps"])[rows["utterance"]]
    np.testing.assert_allclose(np.bincount(rows["copy"][shown]) / 300, np.bincount(rows["copy"], shares), rtol=0.1)


def test_ddp_spawn_takes_the_steps_of_one_process(voices, cache_dir):
    plain = {"pooling": "answers", "dropout": 0, "voice_noise": 0, "offset_noise": 0, "scale_noise": 0}
    weights = []
    for placement in ({}, {"devices": 2, "strategy": "ddp_spawn"}):
        data = data_for(voices, cache_dir, kind="lstm", units=8, batch_size=4, priors="observed", **plain)
        module = GradientModule(data.pipeline, optimizer=torch.optim.SGD)
        before = module.pipeline.model.output.weight.clone()
        trainer(max_epochs=2, **placement).fit(module, data)
        weights.append(module.pipeline.model.output.weight - before)
    assert weights[0].abs().max() > 1e-5
    torch.testing.assert_close(*weights, atol=1e-7, rtol=1e-3)
