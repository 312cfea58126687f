import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import emotion
from emotion.experiment import compose
from tests.training.runs import listing, table


def test_the_demo_prints_a_summary_and_nothing_else(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "emotion", "train", "cache_dir=cache"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    (folder,) = (tmp_path / "outputs").iterdir()
    metrics = json.loads((folder / "metrics.json").read_text())
    assert 0.6 < metrics["uar"] < 1
    assert metrics["synthetic"]
    assert f"UAR {100 * metrics['uar']:.1f}% on demo (synthetic)" in done.stdout
    assert "synthetic" in (folder / "report.html").read_text()
    assert "Chance is 25.0%" in done.stdout
    assert str(folder) in done.stdout
    assert len(done.stdout.splitlines()) < 18


def test_help_imports_nothing_heavy():
    script = "import sys\nfrom emotion.cli import main\ntry: main()\nfinally: print('torch' in sys.modules)"
    for words in (["--help"], ["train", "--help"], ["train", "sed=1"], ["train", "+model.unitz=3"]):
        done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
        assert done.stdout.endswith("False\n")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sed=1", "no setting 'sed'"),
        ("+sed=1", "no setting 'sed'"),
        ("model.unit=3", "no setting 'model.unit'"),
        ("+model.unit=3", "no setting 'unit'"),
        ("+trainer.max_epoch=3", "max_epoch"),
        ("model=lsmt", "lstm"),
        ("seed=one", "seed"),
        ("seed=-1", "seed"),
        ("model.units=many", "units"),
        ("augment.speeds=[0]", "augment.speeds"),
        ("data.path=recordings", "data=folder"),
        ("data.speakers=1", "protocol=kfold"),
        ("protocol=given", "`split` column"),
        ("frontend=precomputed", ".npy"),
        ("two words", "KEY=VALUE"),
        ("epochs=2", "trainer.max_epochs"),
        ("seed=1,2", "Add -m"),
        (".", "Did you mean data=folder data.path=.?"),
        (__file__, "Did you mean data=table "),
        ("~model.kind", "kind: NAME"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing(override, message, command, cache_dir, tmp_path):
    done = command("train", f"cache_dir={cache_dir}", override)
    assert done.status == 1
    assert done.err.startswith("error: ")
    assert message in done.err
    assert not list(tmp_path.glob("outputs/*"))


def test_a_list_of_overrides_is_refused_in_python():
    with pytest.raises(emotion.InputError, match="string of its own"):
        emotion.train(["seed=1"])


@pytest.mark.parametrize(("verb", "groups"), [("train", 10), ("check", 10), ("cluster", 3), ("evaluate", 1)])
def test_help_names_its_verb_and_only_the_groups_to_choose_from(verb, groups, command):
    usage, _, listed, *_ = command(verb, "--help").out.split("\n\n")
    assert usage.startswith(f"usage: emotion {verb} ")
    assert len(listed.splitlines()) == 1 + groups
    assert "shared" not in listed


@pytest.mark.parametrize("verb", [["train"], ["check"], ["evaluate", "model.safetensors"]], ids=lambda words: words[0])
def test_options_may_stand_between_overrides(verb, command, tmp_path):
    (tmp_path / "own/data").mkdir(parents=True)
    (tmp_path / "own/data/mine.yaml").write_text("defaults: [table, _self_]\npath: mine.xlsx")
    done = command(*verb, "seed=7", "--config-dir", "own", "data=mine", "--cfg", "job", "cache_dir=~nobody's")
    assert {"seed: 7", "  path: mine.xlsx"} <= set(done.out.splitlines())


def test_headings_are_taken_and_recorded_as_typed(command, voices, cache_dir, tmp_path):
    rows = [[*row, "?"] for row in listing(voices)]
    data = table(tmp_path / "my log.csv", rows, header=("2026", "Mood (rated)", "[who], exactly", "split"))
    columns = ["path=2026", "label=Mood (rated)", "speaker=[who], exactly", "split=false"]
    words = [*data, *(f"data.columns.{column}" for column in columns), f"cache_dir={cache_dir}"]
    done = command("train", *words, "data.keep=Anger,Sadness", "hydra.run.dir=run", "--config-dir", tmp_path)
    assert done.status == 0, done.err
    assert json.loads((tmp_path / "run/metrics.json").read_text())["labels"] == ["anger", "sadness"]
    recorded = shlex.split(json.loads((tmp_path / "run/settings.json").read_text())["command"])
    assert recorded == ["emotion", "train", *words, "data.keep=[Anger,Sadness]", f"--config-dir={tmp_path}"]


def test_a_quote_after_a_comma_is_part_of_a_path_or_heading():
    data = compose("train", ["data=table", "data.path=a, 'b'.csv", "data.columns.label=Mood, 'rated'"]).data
    assert (data.path, data.columns.label) == ("a, 'b'.csv", "Mood, 'rated'")


def test_paths_are_taken_as_typed(command, own_voices, cache_dir):
    odd = own_voices.rename(own_voices.with_name("lr=0.1, it's (情感) [1]"))
    done = command("train", "data=folder", f"data.path={odd}", f"cache_dir={cache_dir}", "hydra.run.dir=结果, a=b")
    assert done.status == 0, done.err
    assert (odd.parent / "结果, a=b" / "metrics.json").exists()


def test_labels_and_the_home_folder_are_taken_as_typed(command, own_voices, cache_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for speaker in own_voices.iterdir():
        (speaker / "anger").rename(speaker / "wütend")
        (speaker / "neutral").rename(speaker / os.fsdecode(b"\xe4rger"))
    data = "data=folder", f"data.path={own_voices}", "data.merge=[wütend:very angry]", "data.name=Gefühle"
    done = command("train", *data, f"cache_dir={cache_dir}", "hydra.run.dir=~/run")
    assert done.status == 0, done.err
    assert "very angry" in json.loads((tmp_path / "home/run/metrics.json").read_text())["labels"]
    assert not (tmp_path / "~").exists()


def test_check_refuses_the_settings_that_training_refuses(command, cache_dir):
    assert "model.units" in command("check", f"cache_dir={cache_dir}", "model.units=-4").err
    assert (
        "not of sequences" in command("check", "frontend=precomputed", "frontend.columns=2", "augment.speeds=[0.9]").err
    )


def test_check_refuses_a_class_whose_files_are_all_skipped(command, own_voices, cache_dir):
    for file in own_voices.glob("*/anger/*"):
        file.write_bytes(b"")
    done = command("check", "data=folder", f"data.path={own_voices}", f"cache_dir={cache_dir}", "skip_bad_files=true")
    assert "No usable file is left of: anger" in done.err


@pytest.fixture
def faulty(voices, tmp_path):
    """A table with good rows, then bad ones, and the cause of each bad one."""
    whole = listing(voices)[0][0].read_bytes()
    (tmp_path / "pointer.wav").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "cut.wav").write_bytes(whole[:5000])
    clips = {"none": [], "one": [0.5], "short": np.sin(np.arange(399)), "zeros": np.zeros(9000), "nan": [np.nan] * 999}
    for name, samples in (clips | {"offset": np.full(9000, 0.1)}).items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 16000, "FLOAT")
    soundfile.write(tmp_path / "long.wav", np.sin(np.arange(301_000)), 1000)
    causes = {"missing": "missing", "pointer": "Git LFS", "empty": "empty", "cut": "cut off", "nan": "NaN"}
    causes |= dict.fromkeys(["none", "one", "short"], "shortest usable length is 400")
    causes |= {"zeros": "silent", "offset": "silent", "long": "limit is 300 s"}
    rows = [*listing(voices), *([f"{name}.wav", "anger", "s01"] for name in causes)]
    return table(tmp_path / "table.csv", rows), causes


@pytest.mark.parametrize("verb", ["train", "check"])
def test_every_bad_file_is_listed_at_once(verb, faulty, command, cache_dir, tmp_path):
    data, causes = faulty
    done = command(verb, *data, f"cache_dir={cache_dir}")
    assert done.status == 1
    for row, (line, (name, cause)) in enumerate(zip(done.err.splitlines()[1:-1], causes.items(), strict=True), 38):
        assert line.startswith(f"  row {row}, {tmp_path / name}.wav: ")
        assert cause in line.partition(".wav: ")[2]
    assert not list(tmp_path.glob("outputs/*"))


def test_skipped_files_are_recorded_and_change_nothing_else(faulty, train, trained):
    data, causes = faulty
    metrics = train(*data, "skip_bad_files=true").metrics
    assert [skipped["row"] for skipped in metrics["skipped"]] == list(range(38, 38 + len(causes)))
    assert metrics["confusion"] == trained.metrics["confusion"]


def test_check_counts_by_class_and_speaker(command, own_voices, cache_dir):
    for speaker in own_voices.iterdir():
        (speaker / "anger").rename(speaker / "[red]")
    done = command("check", "data=folder", f"data.path={own_voices}", f"cache_dir={cache_dir}")
    assert done.status == 0
    counts = {words[0]: words[1] for words in map(str.split, done.out.splitlines()) if len(words) == 5}
    assert (counts["[red]"], counts["s02"]) == ("9", "12")
    assert "3 folds, one speaker left out" in done.out
