"""Callbacks, loggers and optimisers through the config, and the choice of an epoch."""

import csv
import json
import sys
from types import SimpleNamespace
from typing import ClassVar

import pytest
import torch
from lightning.pytorch.callbacks import Callback, ModelCheckpoint
from safetensors.torch import load_file

from emotion.errors import InputError
from emotion.workflows.callbacks import LatestGoodEpoch
from emotion.workflows.trainers import Fit

LSTM = ("model=lstm", "model.units=8", "model.batch_size=6", "trainer.max_epochs=4", "trainer.accelerator=cpu")
ONE_FOLD = ("protocol=holdout", "protocol.repeats=1")
WATCH = f"+callbacks.watch={{_target_:{__name__}.Watch}}"


class Watch(Callback):
    """Records each epoch of each fit."""

    fits: ClassVar[list] = []

    def on_train_start(self, trainer, module):
        self.fits.append([])

    def on_train_epoch_end(self, trainer, module):
        weights = {name: value.clone() for name, value in module.pipeline.model.state_dict().items()}
        self.fits[-1].append(
            SimpleNamespace(weights=weights, tiny=sys.float_info.min / 2, optimizers=trainer.optimizers)
        )


class Peak(Callback):
    """Makes the second epoch the only good one."""

    def on_validation_epoch_end(self, trainer, module):
        scored = module._scored
        sign = 1 if trainer.current_epoch == 1 else -1
        scored[:] = [each._replace(scores=sign * torch.eye(4).double().numpy()[each.targets]) for each in scored]


@pytest.fixture
def fits():
    Watch.fits.clear()
    return Watch.fits


def column(path, name):
    with path.open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row.get(name)]


def test_early_stopping_ends_the_folds_and_the_final_fit_follows_them(train, fits):
    stop = "callbacks=early_stopping", "callbacks.early_stopping.patience=1", "+callbacks.early_stopping.min_delta=9"
    run = train(*LSTM, *stop, WATCH, "logger=csv")
    assert [len(epochs) for epochs in fits[:3]] == [2, 2, 2]
    assert len(fits[3]) <= 2
    assert len(column(run.folder / "csv/fold_02/metrics.csv", "validation/uar")) == 2
    assert column(run.folder / "csv/metrics.csv", "test/uar") == [pytest.approx(run.metrics["uar"])]
    assert not (run.folder / "tensorboard").exists()


def test_the_chosen_epoch_is_kept_and_the_final_fit_stops_there(train, fits, monkeypatch):
    kept, run_fit = [], Fit.run
    monkeypatch.setattr(Fit, "run", lambda *given: kept.append(run_fit(*given)) or kept[-1])
    before = torch.get_rng_state()
    run = train(
        *LSTM,
        *ONE_FOLD,
        WATCH,
        f"+callbacks.peak={{_target_:{__name__}.Peak}}",
        "callbacks=learning_rate",
        "logger=csv",
    )
    assert [len(epochs) for epochs in fits] == [4, 2]
    torch.testing.assert_close(kept[0][0].model.state_dict(), fits[0][1].weights, atol=0, rtol=0)
    torch.testing.assert_close(load_file(run.model_path)["model.output.weight"], fits[1][1].weights["output.weight"])
    fold, final = (column(run.folder / f"csv/{name}/metrics.csv", "lr-AdamW/pg1") for name in ("fold_00", "final"))
    assert final == pytest.approx(fold[:2])
    # Denormal numbers were flushed while it trained, and the caller's state is as it was.
    assert (fits[0][0].tiny, sys.float_info.min / 2 > 0) == (0, True)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("scores", "chosen"), [([60, 82, 80, 78], 4), ([60, 82, 80, 60], 3), ([0, 0], 2)])
def test_only_a_clear_decline_stops_the_choice_at_an_earlier_epoch(scores, chosen, tmp_path, monkeypatch):
    saved, module = [], SimpleNamespace(history=[], selection_score="validation/uar")
    monkeypatch.setattr(ModelCheckpoint, "on_train_epoch_end", lambda *_: saved.append(len(module.history)))
    for score in scores:
        module.history.append({"validation/uar": score})
        trainer = SimpleNamespace(
            callback_metrics={"validation/uar_error": 4}, strategy=SimpleNamespace(broadcast=bool)
        )
        LatestGoodEpoch(tmp_path / "fit.ckpt").on_train_epoch_end(trainer, module)
    assert saved[-1] == chosen


@pytest.mark.parametrize(
    "model", [LSTM, ("model=meslin",), ("model=svm", "model.frames=200")], ids=lambda words: words[0]
)
def test_every_model_gets_its_callbacks_logger_and_profiler(model, train, fits, caplog):
    listed = f"+trainer.callbacks=[{{_target_:{__name__}.Watch}}]"
    profiler = "+trainer.profiler={_target_:lightning.pytorch.profilers.SimpleProfiler,filename:times}"
    run = train(
        *model, *ONE_FOLD, "callbacks=[checkpoint,early_stopping,learning_rate]", "logger=csv", listed, profiler
    )
    assert len(fits) == 2
    assert column(run.folder / "csv/fold_00/metrics.csv", "validation/uar")
    (checkpoint,) = run.folder.glob("checkpoints/fold_00/*.ckpt")
    assert torch.load(checkpoint, weights_only=True)["hyper_parameters"]["pipeline"]["labels"] == run.metrics["labels"]
    assert "training_step" in (run.folder / "csv/fold_00/fit-times.txt").read_text()


def test_the_optimizer_group_chooses_the_optimizer(train, fits):
    train(
        *LSTM,
        *ONE_FOLD,
        WATCH,
        "trainer.max_epochs=1",
        "optimizer=sgd",
        "optimizer.momentum=0.5",
        "model.learning_rate=0.2",
    )
    (optimizer,) = fits[0][0].optimizers
    assert (type(optimizer), optimizer.defaults["momentum"], optimizer.defaults["lr"]) == (torch.optim.SGD, 0.5, 0.2)


def test_averaged_weights_are_the_ones_saved(train, fits):
    averaging = (
        "+callbacks.swa={_target_:lightning.pytorch.callbacks.StochasticWeightAveraging,swa_lrs:0.05,swa_epoch_start:2}"
    )
    run = train(*LSTM, *ONE_FOLD, "model.pooling=answers", "optimizer._target_=torch.optim.RMSprop", averaging, WATCH)
    last, saved = fits[-1][-1].weights["output.weight"], load_file(run.model_path)["model.output.weight"]
    assert len(fits[-1]) == 4
    assert not torch.allclose(saved, last)


def test_wandb_gets_an_offline_run_for_each_fit_and_the_result(train, monkeypatch, tmp_path):
    for name, value in {
        "ERROR_REPORTING": "false",
        "SILENT": "true",
        "CACHE_DIR": tmp_path,
        "CONFIG_DIR": tmp_path,
    }.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    run = train(*ONE_FOLD, "logger=wandb")
    logs = [path.read_bytes() for path in sorted(run.folder.glob("wandb/offline-run-*/*.wandb"))]
    assert sorted((b"validation/uar" in log, b"test/macro_f1" in log) for log in logs) == [
        (False, False),
        (False, True),
        (True, False),
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["trainer.max_epochs=0"], "trainer.max_epochs"),
        (["trainer.max_epochs=null"], "trainer.max_epochs"),
        (["trainer.precision=64-true"], "trainer.precision"),
        (["batch_size=0"], "batch_size"),
        (["+trainer.logger=true"], "logger=NAME"),
        (["+callbacks.own={_target_:no.such.Class}"], "no.such.Class"),
        (["+callbacks.own={patience:3}"], "callbacks.own needs a `_target_`"),
        (["callbacks=early_stopping", "callbacks.early_stopping.monitor=val_loss"], "`validation/loss`"),
        (["callbacks=checkpoint", "callbacks.checkpoint.monitor=val_loss"], "validation/loss"),
        (["callbacks=learning_rate", "logger=none"], "no logger"),
        (["+optimizer.momentum=0.9"], "momentum"),
        (["optimizer.lr=-1"], "learning rate"),
        (["scheduler={_target_:torch.optim.lr_scheduler.StepLR}"], "step_size"),
        (["model=[lstm,meslin]"], "A run takes one model"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_bad_setting_gets_a_message(overrides, message, train):
    with pytest.raises(InputError, match=message):
        train(*LSTM, *ONE_FOLD, *overrides)


def test_settings_without_effect_are_named(command, voices, cache_dir, tmp_path):
    idle = "trainer.max_epochs=3", "optimizer=sgd", "model.mean_rate=0.1"
    data = "data=folder", f"data.path={voices}", f"cache_dir={cache_dir}", "hydra.run.dir=run"
    done = command("train", *data, *idle, "model.shrinkage=0.4", "trainer.accelerator=cpu")
    assert "no effect on this run: trainer.max_epochs, optimizer, model.mean_rate.\n" in done.out
    assert "Device: cpu" in done.out
    assert json.loads((tmp_path / "run/metrics.json").read_text())["device"] == "cpu"
