import json
from dataclasses import replace

import numpy as np
import pytest

from emotion import experiment
from emotion.errors import InputError
from emotion.evaluation.flat_settings import flattened
from emotion.evaluation.intervals import interval, paired_interval
from emotion.evaluation.run_settings import distinguishing_settings, effective_settings
from emotion.evaluation.wording import ADAPTED
from tests.evaluation.made_up import made_up, rated, write_run

SVM = {"model": {"kind": "svm", "gamma": 0.001}}


def recorded(folder, **changes):
    path = folder / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_seeds_make_one_row_with_their_mean_and_spread(tmp_path, compared):
    seeds = [made_up(seed=seed) for seed in range(3)]
    for seed, predictions in enumerate(seeds):
        write_run(tmp_path / f"{seed}_seed={seed}", predictions, {"seed": seed, "cache_dir": f"/{seed}"})
    write_run(tmp_path / "svm", weak := made_up(skill=1), SVM)
    (row, other), terminal, _ = compared()
    scores = [each.score for each in seeds]
    assert (row["seeds"], other["seeds"], other["uar_deviation"]) == ("3", "1", "")
    assert [float(row["uar"]), float(row["uar_deviation"])] == pytest.approx([np.mean(scores), np.std(scores, ddof=1)])
    assert [float(other[f"difference_{end}"]) for end in ("low", "high")] == paired_interval(weak, seeds)
    assert "model=meslin (0_*/ and 2 more)" in terminal


def test_rows_name_their_seeds_unless_those_count_from_zero(tmp_path, compared):
    write_run(tmp_path / "a", made_up(skill=3))
    write_run(tmp_path / "b", made_up(), SVM | {"seed": 7})
    assert [row["seed"] for row in compared()[0]] == ["", "7"]


def test_seeds_that_agree_are_no_more_speakers(tmp_path, compared):
    for seed in range(5):
        write_run(tmp_path / str(seed), made_up(), {"seed": seed})
    (row,) = compared()[0]
    assert [float(row["uar_low"]), float(row["uar_high"])] == pytest.approx(interval(made_up()))


@pytest.mark.parametrize(
    "second", [{"batch_seconds": 9, "logger": {"csv": {"name": "a"}}}, {"model_path": "m", "seed": 1}], ids=str
)
def test_a_repeat_is_no_seed_and_cannot_raise_the_score(tmp_path, compared, second):
    first = {name: second[name] for name in second if name == "model_path"}
    write_run(tmp_path / "a", weak := made_up(skill=1), first)
    write_run(tmp_path / "b", made_up(skill=3), second)
    (row,), terminal, _ = compared()
    assert (row["seeds"], row["uar_deviation"], float(row["uar"])) == ("1", "", pytest.approx(weak.score))
    assert "b/ repeats the settings and seed of a/" in terminal


@pytest.mark.parametrize(("seed", "change"), [(1, {"source_digest": "abcdef0123"}), (0, {"data_digest": "other"})])
def test_other_code_or_other_data_make_another_row(tmp_path, compared, seed, change):
    write_run(tmp_path / "a", made_up())
    write_run(tmp_path / "b", made_up(seed=1), {"seed": seed})
    recorded(tmp_path / "b", **change)
    assert [row["seeds"] for row in compared()[0]] == ["1", "1"]


@pytest.fixture
def three(tmp_path):
    runs = {"0_model=meslin": made_up(skill=3), "1_model=svm": made_up(skill=2), "2": made_up(skill=1)}
    settings = [{}, SVM, {"model": {"kind": "meslin", "units": 8, "leak_rates": [1.0, 0.5]}}]
    for (name, predictions), own in zip(runs.items(), settings, strict=True):
        write_run(tmp_path / name, predictions, own)
    return [*runs.values()]


@pytest.mark.parametrize(
    ("wanted", "place"),
    [
        ("3", 2),
        ("#2", 1),
        ("2/", 2),
        ("1_*/", 1),
        ("1_model=svm", 1),
        ("{}/1_model=svm/", 1),
        ("model=svm", 1),
        ("model.gamma=1e-3", 1),
        ("model=meslin,model.leak_rates=[1,0.5]", 2),
        ("model=meslin model.units=8", 2),
    ],
)
def test_any_row_can_be_the_reference(tmp_path, three, compared, wanted, place):
    rows, terminal, _ = compared(wanted.format(tmp_path))
    assert [row["difference"] == "" for row in rows] == [each == place for each in range(3)]
    assert [float(rows[0][f"difference_{end}"]) for end in ("low", "high")] == paired_interval(three[0], three[place])
    assert f"against #{place + 1}" in terminal


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        *((wanted, "The rows are: model=meslin") for wanted in ("4", "0", "", "model=lstm", "mode=svm", "a" * 300)),
        ("model=meslin", "fits 2 rows"),
        ("2", "the rank of one row and the folder of another"),
    ],
)
def test_a_reference_that_names_no_one_row_is_refused(tmp_path, three, compared, wanted, cause):
    with pytest.raises(InputError, match=cause):
        compared(wanted)
    assert not [*tmp_path.glob("comparison.*")]


def test_a_ranking_without_the_reference_keeps_its_best(tmp_path, three, command):
    write_run(tmp_path / "other", made_up(audio="b"), data="ravdess")
    done = command("compare", str(tmp_path), "--reference", "model=svm")
    assert (done.status, done.out.count("No row here fits"), done.out.count("against #2")) == (0, 1, 1)


def test_a_list_of_corpora_is_shown_and_found_as_it_is_typed(tmp_path, compared):
    for skill, names in enumerate(["ab", "ac"], 1):
        data = {"kind": "several", "corpora": {name: {"kind": name} for name in names}}
        write_run(tmp_path / names, made_up(skill=skill), {"data": data})
    rows, terminal, _ = compared("data=[a,b]")
    assert [(row["data"], row["reference"]) for row in rows] == [("[a,c]", "ab"), ("[a,b]", "ab")]
    assert "data.corpora" not in terminal


def test_a_protocol_that_tests_fewer_classes_is_ranked_apart(tmp_path, compared):
    predictions = made_up()
    write_run(tmp_path / "all", predictions)
    write_run(tmp_path / "shared", predictions.subset(predictions.truth < 4), {"protocol": {"kind": "corpora"}})
    assert [row["ranking"] for row in compared()[0]] == ["1", "2"]


def test_ratings_are_ranked_by_ccc_and_apart_from_classes(tmp_path, compared):
    write_run(tmp_path / "classes", made_up())
    write_run(tmp_path / "good", good := rated(noise=0.3))
    write_run(tmp_path / "poor", poor := rated(noise=1), SVM)
    write_run(tmp_path / "renamed", rated(names=("arousal", "power"), noise=2))
    rows, terminal, chart = compared()
    assert [(row["ranking"], row["run"]) for row in rows] == [
        *zip("1223", ["classes", "good", "poor", "renamed"], strict=True)
    ]
    assert (rows[0]["mean_ccc"], rows[1]["uar"]) == ("", "")
    assert [float(rows[2][f"difference_{end}"]) for end in ("low", "high")] == paired_interval(poor, good)
    assert all(f"{good.score:.3f}" in output and "Mean CCC" in output for output in (terminal, chart))


def test_adaptation_is_paired_with_none_and_marked_everywhere(tmp_path, compared):
    write_run(tmp_path / "a", plain := made_up(), {"adapt": "none"})
    write_run(tmp_path / "b", adapted := made_up(skill=3), {"adapt": "speakers"}, adapted=True)
    rows, terminal, chart = compared("adapt=none")
    assert [float(rows[0][f"difference_{end}"]) for end in ("low", "high")] == paired_interval(adapted, plain)
    assert [ADAPTED in row["tested_on"] for row in rows] == [True, False]
    papers = [(tmp_path / f"comparison.{end}").read_text("utf-8") for end in ("md", "tex")]
    assert all("unlabelled audio" in output for output in (terminal, chart, *papers))
    assert all("adapt=speakers (b/) [adapted]" in output for output in (terminal, chart))


def test_other_ratings_of_the_same_audio_are_another_task(tmp_path, compared):
    first = rated()
    changed = [replace(each, ratings=each.ratings[::-1]) for each in first.utterances]
    write_run(tmp_path / "a", first)
    write_run(tmp_path / "b", replace(first, utterances=changed))
    assert [row["ranking"] for row in compared()[0]] == ["1", "2"]


def composed(*overrides):
    from omegaconf import OmegaConf

    config = experiment.compose("train", overrides)
    names = [name for name in config if name != "hydra"]
    return flattened(OmegaConf.to_container(OmegaConf.masked_copy(config, names), resolve=True))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("model=meslin", "model=lstm logger=csv batch_seconds=9", {"model": "lstm"}),
        ("model=lstm", "model=lstm model.learning_rate=0.1", {"model.learning_rate": "0.1"}),
        ("model=lstm", "model=lstm optimizer.lr=0.1", {"optimizer.lr": "0.1"}),
        ("model=lstm", "model=lstm optimizer=sgd batch_size=8", {"optimizer": "SGD", "batch_size": "8"}),
        ("model=lstm", "model=lstm callbacks=early_stopping", {"callbacks.early_stopping": "EarlyStopping"}),
        ("model=lstm", "model=lstm scheduler={_target_:a.StepLR,step_size:9}", {"scheduler": "StepLR"}),
        (
            "model=svm",
            "augment.copies=1 adapt=speakers",
            {"model": "meslin", "augment.copies": "1", "adapt": "speakers"},
        ),
        ("model.shrinkage=0.3", "model.shrinkage=null", {"model.shrinkage": "null"}),
    ],
)
def test_a_caption_says_what_was_asked_for(first, second, expected):
    runs = effective_settings([composed(*each.split()) for each in (first, second)], [set(), set()])
    assert distinguishing_settings(runs)[1] == expected


def test_a_released_run_does_not_differ_by_what_it_could_not_record():
    new = composed() | {"code": "abcdef0"}
    old = {name: value for name, value in new.items() if name.startswith(("data", "frontend.", "model", "protocol"))}
    old |= {"augment.speeds": "[]", "code": "0.1.0"}
    assert distinguishing_settings([old, new]) == [{"code": "0.1.0"}, {"code": "abcdef0"}]
    runs = [old | {"model.units": "9"}, new | {"adapt": "speakers"}, new]
    assert distinguishing_settings(runs) == [
        {"model.units": "9", "code": "0.1.0"},
        {"adapt": "speakers"},
        {"adapt": "none"},
    ]


def test_a_setting_shows_only_where_it_has_an_effect():
    runs = [{"model.kind": kind, "trainer.max_epochs": epochs} for kind in "ab" for epochs in "12"]
    told = distinguishing_settings(effective_settings(runs, [set(), {"trainer.max_epochs"}, set(), set()]))
    assert [run.get("trainer.max_epochs") for run in told] == [None, None, "1", "2"]
