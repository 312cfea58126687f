import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from emotion import experiment
from emotion.cli import sweep as sweeps
from emotion.errors import InputError
from emotion.files import write_atomically
from emotion.workflows import jobs


@pytest.fixture
def sweep(command, voices, cache_dir):
    data = ("data=folder", f"data.path={voices}", f"cache_dir={cache_dir}")
    return lambda *overrides: command("train", *data, "hydra.sweep.dir=sweep", "-m", *overrides)


def finished(folder):
    return sorted(path.parent.name for path in folder.rglob("metrics.json"))


@pytest.mark.parametrize("launcher", [["hydra/launcher=basic"], ["hydra/launcher=parallel"]], ids=["basic", "joblib"])
def test_a_failed_job_loses_no_other_and_fails_the_command(launcher, sweep, tmp_path):
    done = sweep("model.shrinkage=7,0.3,0.6", *launcher)
    assert done.status == 1
    assert "0_model.shrinkage=7: model.shrinkage must be" in done.err
    assert "Traceback" not in done.err
    assert finished(tmp_path) == ["1_model.shrinkage=0.3", "2_model.shrinkage=0.6"]
    assert "against the best" in done.out
    assert len((tmp_path / "sweep" / "comparison.csv").read_text().splitlines()) == 3


def test_failures_are_listed_in_the_order_of_their_jobs(tmp_path):
    def fail():
        with sweeps.concluded(compare=False):
            sweeps.Sweep.folder = tmp_path
            for name in ("10_a=x", "2_a=y"):
                write_atomically(tmp_path / name / sweeps.FAILURE, "cause\n")

    with pytest.raises(InputError, match=r"2_a=y: cause\s+10_a=x: cause"):
        fail()


def test_a_crash_is_survived_and_forgotten_once_the_job_succeeds(sweep, monkeypatch, tmp_path):
    train = jobs.JOBS["train"]
    monkeypatch.setitem(
        jobs.JOBS, "train", lambda settings, folder: train(settings, folder) if settings.seed else 1 / 0
    )
    done = sweep("seed=0,1")
    assert (done.status, finished(tmp_path)) == (1, ["1_seed=1"])
    assert "0_seed=0: ZeroDivisionError" in done.err
    monkeypatch.setitem(jobs.JOBS, "train", train)
    assert (sweep("seed=0,1").status, finished(tmp_path)) == (0, ["0_seed=0", "1_seed=1"])


def test_a_mistaken_option_stops_a_sweep_before_its_first_job(sweep, tmp_path):
    done = sweep("model=meslin,lsmt")
    assert (done.status, finished(tmp_path)) == (1, [])
    assert done.err.startswith("error: ")
    assert "lsmt" in done.err


def test_heads_share_one_encoding_and_fill_the_hparams_tab(sweep, trained, monkeypatch, tmp_path):
    monkeypatch.setattr("emotion.training.corpus.encode", lambda *_: pytest.fail("The cache was missed."))
    assert sweep("model.shrinkage=0.3,0.9").status == 0
    for name, shrinkage in (("0_model.shrinkage=0.3", 0.3), ("1_model.shrinkage=0.9", 0.9)):
        events = EventAccumulator(str(tmp_path / "sweep" / name / "tensorboard")).Reload()
        content = events.PluginTagToContent("hparams")
        assert metadata.EXPERIMENT_TAG not in content
        session = metadata.parse_session_start_info_plugin_data(content[metadata.SESSION_START_INFO_TAG])
        assert session.hparams["model.shrinkage"].number_value == shrinkage
        assert {"selection/validation_uar", "test/uar"} <= set(sorted(events.Tags()["scalars"])[:5])


def test_a_sweeper_is_given_the_validation_score_or_nan(sweep, monkeypatch, tmp_path):
    returned = []
    monkeypatch.setattr(
        sweeps.Sweep, "on_job_end", lambda _, job_return, **__: returned.append(job_return.return_value)
    )
    sweep("model.units=2,-1")
    metrics = json.loads((tmp_path / "sweep" / "0_model.units=2" / "metrics.json").read_text())
    assert returned[0] == metrics["validation_uar"] != metrics["uar"]
    assert math.isnan(returned[1])


def test_swept_paths_give_plain_folders(command, voices, cache_dir, tmp_path):
    paths = f"{voices},'../../{'情' * 80}/a, b'"
    command("train", "-m", "data=folder", f"data.path={paths}", f"cache_dir={cache_dir}", "hydra.sweep.dir=sweep")
    first, second = sorted(path.name for path in (tmp_path / "sweep").iterdir() if path.is_dir())
    assert first == f"0_data.path={voices.name}"
    assert second == f"1_data.path={'情' * 20}_a_b"


@given(st.lists(st.text(max_size=300), max_size=12))
def test_any_overrides_give_one_short_plain_name(values):
    name = sweeps.job_name(12, [f"+a/b{number}={value}" for number, value in enumerate(values)])
    assert re.fullmatch(r"12[\w.,=-]*", name)
    assert len(name.encode()) <= 120


@pytest.mark.parametrize("option", [["--cfg", "job"], ["--cfg=job"], ["-c", "job"], ["--info"], ["--run"]])
def test_options_that_exclude_a_sweep_are_refused(sweep, option):
    assert "only one of -m" in sweep("seed=1,2", *option).err


def test_a_sweep_under_torchrun_is_refused(sweep, monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "a", "RANK": "0", "WORLD_SIZE": "2", "LOCAL_RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "Start a sweep once" in sweep("seed=0,1").err


def test_the_slurm_config_fits_its_launcher():
    launcher = experiment.compose("train", ["hydra/launcher=slurm"]).hydra.launcher
    assert launcher._target_.endswith("SlurmLauncher")
    assert launcher.gpus_per_node == launcher.tasks_per_node == 1


def test_a_sweep_ends_with_its_search_and_counts_an_idle_setting_once(sweep, tmp_path):
    done = sweep("augment=none", "model.units=2", "model.shrinkage=0.1,0.9", "trainer.max_epochs=1,2")
    (search,) = json.loads((tmp_path / "sweep" / "search.json").read_text())
    runs = [json.loads((tmp_path / "sweep" / row["run"] / "metrics.json").read_text()) for row in search["rows"]]
    assert [row["settings"] for row in search["rows"]] == [{"model.shrinkage": "0.1"}, {"model.shrinkage": "0.9"}]
    assert [fold["validation"] for fold in search["folds"]] == [*map(max, *(run["validation_by_fold"] for run in runs))]
    assert f"Search over 2 settings: UAR {search['uar']:.1%}" in done.out
    assert done.out.count("repeats the settings and seed") == 2
