import json
import subprocess
import sys
from dataclasses import replace

import pytest

from emotion.cli import compare
from emotion.errors import InputError
from emotion.evaluation.flat_settings import flattened
from emotion.evaluation.intervals import paired_interval
from emotion.evaluation.run_settings import distinguishing_settings
from tests.evaluation.made_up import AWKWARD, made_up, write_run


def test_runs_are_ranked_and_paired_with_the_best(tmp_path, compared):
    weak, strong = made_up(skill=1), made_up(skill=3)
    write_run(tmp_path / "0", weak, {"model": {"kind": "svm", "penalty": 1}, "cache_dir": "/elsewhere"})
    write_run(tmp_path / "day" / "1", strong, validation_uar=0.875)
    (best, other), terminal, chart = compared()
    assert [best[name] for name in ("rank", "run", "model", "difference")] == ["1", "day/1", "meslin", ""]
    assert list(other)[:6] == ["ranking", "rank", "run", "tested_on", "model", "uar"]
    assert float(other["difference"]) == pytest.approx(float(other["uar"]) - float(best["uar"]))
    low, high = paired_interval(weak, strong)
    assert (float(other["difference_low"]), float(other["difference_high"])) == (low, high)
    assert f"[{100 * low:+.1f}, {100 * high:+.1f}]" in terminal
    assert "87.5" in terminal
    for output in (terminal, chart):
        assert output.index("model=meslin") < output.index("model=svm")


def test_a_kind_stands_for_its_settings_until_they_differ_within_it():
    models = [
        {"kind": "meslin", "units": 64, "bank": {"rates": [1, 0.3]}},
        {"kind": "meslin", "units": 128, "bank": {"rates": [1, 0.3]}},
        {"kind": "lstm", "units": 96},
    ]
    runs = [{"model": model, "seed": 0, "trainer": {"devices": 1}} for model in models]
    runs[2] |= {"trainer": {"devices": 1, "num_nodes": 2}, "augment": {"speeds": [0.9, 1.1]}}
    assert distinguishing_settings([flattened(run) for run in runs]) == [
        {"model": "meslin", "model.units": "64"},
        {"model": "meslin", "model.units": "128"},
        {"model": "lstm", "trainer.num_nodes": "2"},
    ]


@pytest.mark.parametrize("columns", [40, 80, 200])
def test_a_job_is_called_by_what_was_swept_in_unbroken_words(tmp_path, compared, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    sweep = "2027-01-02_10-15-00_123456_sweep"
    for number, rates in enumerate([[1, 0.3], [1, 0.5]]):
        folder = tmp_path / sweep / f"{number}_experiment=mine{number},model.leak_rates=1_{rates[1]}"
        write_run(folder, made_up(seed=number), {"model": {"kind": "meslin", "leak_rates": rates}})
    for output in compared()[1:]:
        assert f"experiment=mine1 model.leak_rates=[1, 0.5] ({sweep}/1_*/)" in " ".join(output.split())


@pytest.mark.parametrize(
    ("audio", "changes", "words"),
    [
        ("b", {"data": "ravdess"}, "ravdess"),
        ("b", {}, "emodb"),
        ("a", {"shares_speakers": True}, "speakers shared"),
        ("a", {"shares_speakers": None}, "unknown whether"),
        ("a", {"is_test": False}, "not a test"),
        ("b", {"synthetic": True}, "synthetic"),
    ],
)
def test_runs_that_are_not_comparable_are_ranked_apart(tmp_path, compared, audio, changes, words):
    write_run(tmp_path / "0", made_up())
    write_run(tmp_path / "1", made_up(audio=audio), **changes)
    rows, terminal, chart = compared()
    assert [(row["ranking"], row["rank"], row["difference"]) for row in rows] == [("1", "1", ""), ("2", "1", "")]
    assert "do not compare" in terminal
    assert all(words in output for output in (rows[1]["tested_on"], terminal, chart))


def test_an_evaluation_that_claimed_unshared_speakers_is_read_as_not_knowing(tmp_path, compared):
    for name, claim in {"old": False, "new": None}.items():
        write_run(tmp_path / name, made_up(), {"model_path": name}, shares_speakers=claim)
    rows = compared()[0]
    assert [(row["ranking"], "unknown whether" in row["tested_on"]) for row in rows] == [("1", True)] * 2


def test_a_score_with_shared_speakers_never_leads(tmp_path, compared):
    write_run(tmp_path / "leaky", made_up(skill=5), shares_speakers=True)
    write_run(tmp_path / "sound", made_up(skill=1))
    assert [row["run"] for row in compared()[0]] == ["sound", "leaky"]


def test_merged_labels_make_another_task(tmp_path, compared):
    write_run(tmp_path / "0", made_up())
    write_run(tmp_path / "1", made_up(labels=["high", "low"]))
    assert [row["ranking"] for row in compared()[0]] == ["1", "2"]


def test_other_draws_from_the_same_data_are_ranked_but_not_paired(tmp_path, compared):
    write_run(tmp_path / "0", made_up(rows=200))
    write_run(tmp_path / "1", made_up(rows=150), {"seed": 1, "model": {"kind": "svm"}})
    rows, terminal, _ = compared()
    assert [(row["rank"], row["difference"]) for row in rows] == [("1", ""), ("2", "")]
    assert "other test audio" in terminal


def test_the_same_audio_is_paired_wherever_it_lies(tmp_path, compared):
    here = made_up()
    moved = replace(here, utterances=[replace(each, path=tmp_path / each.path.name) for each in here.utterances])
    write_run(tmp_path / "0", here)
    write_run(tmp_path / "1", moved, {"data": {"kind": "folder", "path": "copy"}}, data="copy")
    assert [row["difference"] for row in compared()[0]] == ["", "0.0"]


def test_an_evaluation_does_not_differ_by_lacking_the_settings_of_training():
    trained = {"model.kind": "svm", "protocol.kind": "speakers", "prepare.level": "true", "trainer.max_epochs": "50"}
    runs = [trained | {"seed": "0"}, trained | {"seed": "1"}, {"model_path": "m", "seed": "0"}]
    assert distinguishing_settings(runs) == [{"seed": "0"}, {"seed": "1"}, {"model_path": "m", "seed": "0"}]


@pytest.mark.parametrize("speakers", [10, 2])
def test_the_same_files_are_paired_at_another_sample_rate(tmp_path, compared, speakers):
    strong, weak = made_up(skill=3, speakers=speakers), made_up(skill=1, speakers=speakers)
    cut = [replace(each, end=1.0) for each in weak.utterances]
    runs = {
        16000: strong,
        8000: replace(weak, digests=[f"slow {digest}" for digest in weak.digests]),
        4000: replace(weak, utterances=cut, digests=[f"cut {digest}" for digest in weak.digests]),
    }
    for rate, predictions in runs.items():
        write_run(tmp_path / str(rate), predictions, {"frontend": {"kind": "acoustic", "sample_rate": rate}})
    rows = {row["run"]: row for row in compared()[0]}
    assert rows["16000"]["ranking"] == rows["8000"]["ranking"] != rows["4000"]["ranking"]
    assert [float(rows["8000"][f"difference_{end}"]) for end in ("low", "high")] == paired_interval(weak, strong)


def changed(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("metrics.json", None, "not finished"),
        ("metrics.json", lambda text: text[:50], "damaged"),
        ("metrics.json", lambda text: "[]", "damaged"),
        ("metrics.json", changed(uar="high"), "damaged"),
        ("metrics.json", changed(uar_interval=[float("nan"), 1]), "not finite"),
        ("metrics.json", lambda text: '{"nmi": 0.4}', "clustering"),
        ("settings.json", None, "settings.json is missing"),
        ("settings.json", changed(settings=3), "damaged"),
        ("predictions.csv", lambda text: "", "no rows"),
        ("predictions.csv", lambda text: text[:-40], "damaged"),
        ("predictions.csv", lambda text: "\n".join(text.splitlines()[:100]), "does not give the scores"),
    ],
)
def test_an_unusable_run_is_named_and_skipped(tmp_path, compared, name, damage, cause):
    write_run(tmp_path / "good", made_up())
    write_run(tmp_path / "bad", made_up())
    file = tmp_path / "bad" / name
    if damage:
        file.write_text(damage(file.read_text()))
    else:
        file.unlink()
    rows, terminal, _ = compared()
    assert [row["run"] for row in rows] == ["good"]
    assert cause in terminal.splitlines()[0].removeprefix(f"Skipped {tmp_path / 'bad'}. ")
    assert terminal.startswith(f"Skipped {tmp_path / 'bad'}. ")


def test_a_folder_without_runs_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no finished run"):
        compare.show_comparison(tmp_path)
    with pytest.raises(InputError, match="not a folder"):
        compare.show_comparison(tmp_path / "missing")


def test_users_text_stays_text(tmp_path, compared):
    for number, text in enumerate(["=1+1", "[red]", "<script>", "$x^$", "\x1b[2J"]):
        write_run(tmp_path / str(number), made_up(labels=AWKWARD), {"tag": text}, data="[/]")
    _, terminal, chart = compared()
    for text in ["tag==1+1", "tag=[red]", "tag=<script>", "tag=$x^$", r"tag=\x1b[2J", "[/]"]:
        assert text in terminal
        assert text in chart
    assert ",'=1+1," in (tmp_path / "comparison.csv").read_text()


def test_results_need_no_slow_library():
    code = "import sys, emotion.cli.compare, emotion.reporting.report; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "sklearn", "scipy", "pandas", "matplotlib"} & set(modules)
