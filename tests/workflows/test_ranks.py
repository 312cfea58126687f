import json
import os
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import emotion
from emotion.workflows import ranks
from emotion.workflows.crossvalidation import CrossValidation
from tests.training.runs import listing, predictions, probabilities, table

TWO = ("trainer.accelerator=cpu", "trainer.devices=2")
SBATCH = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "job", "SLURM_NTASKS": "4", "SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
SRUN = SBATCH | {
    "SLURM_STEP_NUM_TASKS": "4",
    "SLURM_NTASKS_PER_NODE": "4",
    "SLURM_NODEID": "0",
    "SLURM_PROCID": "3",
    "SLURM_LOCALID": "1",
}


def assert_same_result(run, other, tolerance=1e-3):
    rows, expected = predictions(run), predictions(other)
    assert [(row["path"], row["fold"]) for row in rows] == [(row["path"], row["fold"]) for row in expected]
    np.testing.assert_allclose(probabilities(rows), probabilities(expected), atol=tolerance)
    torch.testing.assert_close(load_file(run.model_path), load_file(other.model_path), atol=tolerance, rtol=tolerance)


def files(folder):
    return sorted(path.name.partition(".tfevents")[0] for path in folder.rglob("*") if path.is_file())


def scalars(folder):
    logs = {path.parent.name: EventAccumulator(str(path)).Reload() for path in folder.rglob("events.*")}
    return {(fit, tag): len(events.Scalars(tag)) for fit, events in logs.items() for tag in events.Tags()["scalars"]}


def test_two_processes_without_a_cache_give_the_result_and_the_files_of_one(train, trained):
    run = train(*TWO, "cache_gigabytes=0")
    assert_same_result(run, trained)
    assert run.metrics["confusion"] == trained.metrics["confusion"]
    assert files(run.folder) == files(trained.folder)
    assert scalars(run.folder) == scalars(trained.folder)


def test_odd_shares_skipped_files_and_copies_are_exchanged(train, voices, tmp_path):
    rows = listing(voices)[1:]
    rows[4][0], rows[7][0] = "missing.wav", "absent.wav"
    settings = (*table(tmp_path / "table.csv", rows), "skip_bad_files=true", "augment.speeds=[0.9]", "model.units=8")
    two, one = train(*settings, *TWO), train(*settings, "cache_gigabytes=0")
    assert_same_result(two, one)
    assert [skipped["row"] for skipped in two.metrics["skipped"]] == [6, 9]


def test_each_rank_scales_sequences_for_its_own_folds(train, tmp_path):
    random, rows = np.random.default_rng(0), []
    for index in range(18):
        np.save(tmp_path / f"{index}.npy", random.normal(index % 2, 1 + index % 3, (12, 2)))
        rows.append([f"{index}.npy", index % 2, index % 3])
    settings = (*table(tmp_path / "table.csv", rows), "frontend=precomputed", "model.units=8")
    assert_same_result(train(*settings, *TWO), train(*settings))


def test_every_rank_resumes_from_the_leaders_folder(train, trained, tmp_path):
    folder = f"hydra.run.dir={tmp_path}"
    with patch.object(CrossValidation, "fit_final", side_effect=MemoryError), pytest.raises(MemoryError):
        train(folder)
    # The second fold is the second rank's.
    kept = tmp_path / "unfinished" / "fold_01.json"
    kept.write_text(json.dumps(json.loads(kept.read_text()) | {"test_answers": [[0.1, 0.2, 0.3, 0.4]] * 12}))
    resumed, expected = (probabilities(predictions(run)) for run in (train(folder, *TWO), trained))
    expected[12:24] = [0.1, 0.2, 0.3, 0.4]
    np.testing.assert_allclose(resumed, expected, atol=1e-3)


# Without batch normalisation, and with equal shards, the steps can be compared exactly.
EVEN_SHARDS = ["model.batch_size=64", "trainer.max_epochs=4"]
SINGLE_ITEMS = ["model.batch_size=1", "trainer.max_epochs=1", "model.truncation=16"]


@pytest.mark.parametrize("recipe", [EVEN_SHARDS, SINGLE_ITEMS], ids=["even shards", "a rank without an item"])
def test_two_processes_take_the_lstms_steps_of_one(recipe, train):
    data = (
        "protocol=holdout",
        "protocol.repeats=1",
        "protocol.test_share=0.33",
        "model.pooling=answers",
        "model.priors=observed",
    )
    # Each rank draws noise of its own, which would hide an utterance that was dropped or repeated.
    noiseless = [f"model.{name}=0" for name in ("dropout", "voice_noise", "offset_noise", "scale_noise")]
    settings = (*data, "model=lstm", "model.units=8", *noiseless, *recipe)
    two, one = train(*settings, *TWO), train(*settings, "trainer.accelerator=cpu")
    assert_same_result(two, one)
    assert scalars(two.folder) == scalars(one.folder)


def test_a_sweep_over_two_processes_runs_each_job_once(command, voices, cache_dir, tmp_path):
    done = command("train", "-m", "data=folder", f"data.path={voices}", f"cache_dir={cache_dir}", "seed=0,1", *TWO)
    assert done.status == 0, done.err
    (sweep,) = (tmp_path / "outputs").iterdir()
    assert sorted(path.parent.name for path in sweep.rglob("metrics.json")) == ["0_seed=0", "1_seed=1"]
    assert len(list(sweep.glob("*/tensorboard/events.*"))) == 2


@pytest.mark.parametrize("verb", ["evaluate", "cluster"])
def test_the_other_verbs_give_the_result_of_one_process(verb, command, trained, voices, cache_dir, tmp_path):
    own = [trained.model_path] if verb == "evaluate" else ["clusters=3"]
    results = []
    for name, placement in (("one", ()), ("two", TWO)):
        data = ("data=folder", f"data.path={voices}", f"cache_dir={cache_dir}")
        assert command(verb, *own, *data, f"hydra.run.dir={name}", *placement).status == 0
        results.append(
            json.loads((tmp_path / name / "metrics.json").read_text())["uar" if verb == "evaluate" else "nmi"]
        )
    assert results[0] == pytest.approx(results[1])


def test_the_bad_files_of_all_ranks_come_in_one_message(command, voices, cache_dir, tmp_path):
    rows = [*listing(voices), ["first.wav", "anger", "s01"], ["second.wav", "anger", "s01"]]
    done = command("train", *table(tmp_path / "table.csv", rows), f"cache_dir={cache_dir}", *TWO)
    assert done.status == 1
    assert done.err.startswith("error: 2 of 38 files cannot be used")
    assert (done.err.count("first.wav"), done.err.count("second.wav")) == (1, 1)
    assert not list(tmp_path.glob("outputs/*"))


@pytest.mark.parametrize(
    ("variables", "devices", "by_slurm"), [(SBATCH, 1, False), (SBATCH, 2, False), (SRUN, 1, False), (SRUN, 4, True)]
)
def test_only_sruns_tasks_are_ranks_and_only_if_the_job_wants_several(variables, devices, by_slurm, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    fabric = ranks.placed({"accelerator": "cpu", "devices": devices, "num_nodes": 1})
    assert (fabric.global_rank, fabric.local_rank, fabric.world_size) == ((3, 1, 4) if by_slurm else (0, 0, devices))


@pytest.mark.parametrize("launcher", ["script", "notebook", "torchrun", "srun"])
def test_the_lstm_takes_two_processes_however_it_is_started(launcher, voices, cache_dir, tmp_path):
    words = ["data=folder", f"data.path={voices}", f"cache_dir={cache_dir}", "hydra.run.dir=run", *TWO, "model=lstm"]
    words += ["trainer.max_epochs=2", "protocol=holdout", "protocol.repeats=1"]
    (tmp_path / "script.py").write_text(f"import emotion\nprint('Results in', emotion.train(*{words}).folder)\n")
    verb, port = ["-m", "emotion", "train", *words], str(LightningEnvironment().main_port)
    slurm = {name: value.replace("4", "2") for name, value in SRUN.items()} | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
    }
    commands = {
        "script": [(["script.py"], {})],
        "notebook": [(["-i", "-c", (tmp_path / "script.py").read_text()], {})],
        "torchrun": [(["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}", *verb], {})],
        "srun": [(verb, slurm | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank}) for rank in "01"],
    }[launcher]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    started = [subprocess.Popen([sys.executable, *each], env=os.environ | own, **pipes) for each, own in commands]
    assert "".join(process.communicate()[0] for process in started).count("Results in") == 1
    assert {process.returncode for process in started} == {0}
    assert emotion.load(tmp_path / "run/model.safetensors").labels == ["anger", "happiness", "neutral", "sadness"]


@pytest.mark.parametrize("variables", [SBATCH, SRUN])
def test_a_lone_job_under_slurm_stays_alone(variables, train, trained, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert_same_result(train(), trained)


def test_a_run_leaves_a_launchers_variables_alone(train, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "1")
    train("model=lstm", "trainer.max_epochs=1", "trainer.accelerator=cpu")
    assert os.environ["WORLD_SIZE"] == "1"


@pytest.mark.parametrize(
    ("variables", "overrides", "message"),
    [
        ({}, ["trainer.num_nodes=2"], "torchrun or srun"),
        ({}, ["+trainer.strategy=fsdp"], "one of auto, ddp"),
        ({}, ["trainer.accelerator=cpu", "trainer.devices=999"], "at most 64"),
        (SRUN, TWO, "started 4 processes"),
    ],
)
def test_a_placement_that_cannot_work_is_refused(variables, overrides, message, train, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(emotion.InputError, match=message):
        train(*overrides)
