import json
import os
from unittest.mock import patch

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import emotion
from emotion.training.crossvalidation import CrossValidation
from emotion.training.launchers import Rank, given_rank
from tests.training.runs import listing, predictions, probabilities, table

TWO = ("trainer.accelerator=cpu", "trainer.devices=2")
SBATCH = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "job", "SLURM_NTASKS": "4", "SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
SRUN = SBATCH | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "3", "SLURM_LOCALID": "1"}


def assert_same_result(run, other, tolerance=1e-3):
    rows, expected = predictions(run), predictions(other)
    assert [(row["path"], row["fold"]) for row in rows] == [(row["path"], row["fold"]) for row in expected]
    np.testing.assert_allclose(probabilities(rows), probabilities(expected), atol=tolerance)
    torch.testing.assert_close(load_file(run.model_path), load_file(other.model_path), atol=tolerance, rtol=tolerance)


def files(folder):
    return sorted(path.name.partition(".tfevents")[0] for path in folder.rglob("*") if path.is_file())


def scalars(folder):
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    return {tag: len(events.Scalars(tag)) for tag in events.Tags()["scalars"]}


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
    kept.write_text(json.dumps(json.loads(kept.read_text()) | {"test_probabilities": [[0.1, 0.2, 0.3, 0.4]] * 12}))
    resumed, expected = (probabilities(predictions(run)) for run in (train(folder, *TWO), trained))
    expected[12:24] = [0.1, 0.2, 0.3, 0.4]
    np.testing.assert_allclose(resumed, expected, atol=1e-3)


# A class that a standardised batch lacks can get a gradient of pure rounding noise, which Adam makes a full step.
WHOLE_BATCHES = ["model.batch_size=64", "trainer.max_epochs=4"]
SINGLE_ITEMS = ["model.batch_size=1", "trainer.max_epochs=1", "model.pooling=answers", "model.truncation=16"]


@pytest.mark.parametrize("recipe", [WHOLE_BATCHES, SINGLE_ITEMS], ids=["uneven portions", "a rank without an item"])
def test_two_processes_take_the_lstms_steps_of_one(recipe, train, voices, tmp_path):
    data = (*table(tmp_path / "table.csv", listing(voices)[1:]), "protocol=holdout", "protocol.repeats=1")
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
    assert len(list(sweep.rglob("events.*"))) == 2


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
    ("variables", "devices", "rank"),
    [(SBATCH, 1, Rank()), (SBATCH, 2, Rank()), (SRUN, 1, Rank()), (SRUN, 4, Rank(3, 4, 1))],
)
def test_only_sruns_tasks_are_ranks_and_only_if_the_job_wants_several(variables, devices, rank, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert given_rank({"devices": devices, "num_nodes": 1}) == rank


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
        ({}, ["+trainer.strategy=fsdp"], "auto or ddp"),
        ({}, ["trainer.accelerator=cpu", "trainer.devices=999"], "at most 64"),
        (SRUN, TWO, "started 4 processes"),
    ],
)
def test_a_placement_that_cannot_work_is_refused(variables, overrides, message, train, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(emotion.InputError, match=message):
        train(*overrides)
