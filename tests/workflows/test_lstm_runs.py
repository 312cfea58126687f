"""Whole runs of the LSTM, some of which a signal stops in the middle of a fold."""

import multiprocessing
import os
import re
import signal
import sys

import pandas
import pytest
import torch
from safetensors.torch import load_file

import emotion
from emotion.cli import main
from emotion.training import GradientModule

SETTINGS = ("model=lstm", "model.batch_size=4", "trainer.max_epochs=4", "trainer.accelerator=cpu")


def train_until_signal(overrides, number):
    def signal_in_second_fold(module, batch, number_of_batch):
        if (module.logger.version, module.current_epoch, number_of_batch) == ("fold_01", 2, 1):
            os.kill(os.getpid(), number)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    GradientModule.on_train_batch_start = signal_in_second_fold
    sys.argv = ["emotion", "train", *overrides]
    main()


def learning_curves(run):
    return re.findall(r'<polyline [^>]*points="([^"]*)"><title>Fold', (run.folder / "report.html").read_text("utf-8"))


@pytest.fixture(scope="module")
def unbroken(train):
    return train(*SETTINGS)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_stopped_run_fails_and_resumes_to_the_same_result(
    number, status, unbroken, train, voices, cache_dir, tmp_path
):
    folder = tmp_path / "run"
    overrides = [*SETTINGS, "data=folder", f"data.path={voices}", f"cache_dir={cache_dir}", f"hydra.run.dir={folder}"]
    # The three processes share the cost of one import.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["emotion.workflows.jobs", "emotion.experiment"])
    process = context.Process(target=train_until_signal, args=(overrides, number))
    process.start()
    process.join()
    assert process.exitcode == status
    assert sorted(path.name for path in (folder / "unfinished").iterdir()) == ["fold_00.json", "fold_01.ckpt"]

    resumed = train(*overrides)
    assert (folder / "predictions.csv").read_bytes() == (unbroken.folder / "predictions.csv").read_bytes()
    torch.testing.assert_close(load_file(resumed.model_path), load_file(unbroken.model_path), atol=0, rtol=0)
    assert learning_curves(resumed) == learning_curves(unbroken) != []


@pytest.mark.parametrize("model", [(), ("model.pooling=answers", "model.truncation=6")], ids=["default", "truncated"])
@pytest.mark.parametrize("stop", [("fold_00", 1), ("fold_00", 3), ("final", 1)], ids=str)
def test_a_resumed_fit_ends_as_an_unbroken_one(stop, model, train, tmp_path, monkeypatch):
    def stopping(module):
        if (module.logger.version, module.current_epoch) == stop:
            raise MemoryError

    settings = (*SETTINGS, *model, "model.units=8", "protocol=holdout", "protocol.repeats=1", "logger=csv")
    with monkeypatch.context() as patch, pytest.raises(MemoryError):  # noqa: PT012
        patch.setattr(GradientModule, "on_train_epoch_start", stopping)
        train(*settings, f"hydra.run.dir={tmp_path}")
    resumed, unbroken = train(*settings, f"hydra.run.dir={tmp_path}"), train(*settings)
    for name in ("predictions.csv", "model.safetensors"):
        assert (resumed.folder / name).read_bytes() == (unbroken.folder / name).read_bytes()
    losses = [
        pandas.read_csv(run.folder / "csv" / stop[0] / "metrics.csv")["train/loss"].dropna()
        for run in (resumed, unbroken)
    ]
    assert losses[0].tolist() == losses[1].tolist()


@pytest.mark.parametrize(("preset", "inputs", "units"), [("paper_lstm_mfcc", 24, 200), ("paper_lstm_lyon", 64, 350)])
def test_a_preset_has_the_papers_sizes_and_its_file_predicts(preset, inputs, units, train, voices):
    run = train(f"experiment={preset}", "protocol.repeats=1", "trainer.max_epochs=1")
    shapes = [value.shape for name, value in load_file(run.model_path).items() if name.endswith("weight_ih_l0")]
    assert shapes == [(4 * units, inputs)]
    assert emotion.load(run.model_path).predict(next(voices.rglob("*.wav"))).label in run.metrics["labels"]


def test_it_learns_on_the_device_and_predicts_on_the_cpu(train, voices, device):
    run = train("model=lstm", "model.batch_size=4", "trainer.max_epochs=8", f"trainer.accelerator={device.type}")
    recognizer, clips = emotion.load(run.model_path), sorted(voices.rglob("*.wav"))
    assert recognizer.device.type == "cpu"
    answers = zip(clips, recognizer.predict_many(clips), strict=True)
    assert sum(answer.label == clip.parent.name for clip, answer in answers) > len(clips) / 2
