import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

import emotion
from emotion.inference.model_file import load_model
from emotion.workflows.crossvalidation import CrossValidation
from tests.frontends.encoders import save_encoder
from tests.training.runs import listing, predictions, probabilities, table

FORMAT_1 = Path(__file__).parents[1] / "inference" / "format_1"
FOUR = ["anger", "happiness", "neutral", "sadness"]
QUICK = "logger=none"
OTHER_VOICES = "data=demo", "data.speakers=3", "data.clips=2", "data.seconds=0.6"
COLUMNS = 60


@pytest.fixture(scope="module")
def sequences(tmp_path_factory):
    """Rows of a table of sequences. Class k leans along column k, and a corpus has a shift of its own."""
    folder, random = tmp_path_factory.mktemp("sequences"), np.random.default_rng(0)

    def rows(counts, speakers=4, shift=0.0, labels=FOUR):
        made = []
        for number, (label, count) in enumerate(zip(labels, counts, strict=True)):
            for take in range(count):
                mean = random.normal(size=COLUMNS) + 2.5 * np.eye(COLUMNS)[number] + shift * np.eye(COLUMNS)[0]
                np.save(path := folder / f"{random.integers(2**62)}.npy", mean + random.normal(0, 0.1, (4, COLUMNS)))
                made.append([path, label, f"s{take % speakers}" if speakers else ""])
        return made

    return rows


@pytest.fixture(scope="module")
def old(sequences, train, tmp_path_factory):
    """A model of many sequences, and its table's rows."""
    rows = sequences([100] * 4, speakers=2)
    data = table(tmp_path_factory.mktemp("old") / "old.csv", rows)
    return train(*data, "frontend=precomputed", "model.units=0", QUICK).model_path, rows


@pytest.fixture(scope="module")
def unseen(sequences):
    return sequences([50] * 4, shift=4)


@pytest.fixture
def started(old, train, tmp_path):
    return lambda rows, *others: train(*table(tmp_path / "new.csv", rows), f"start_from={old[0]}", QUICK, *others)


def answers(model, rows):
    return list(emotion.load(model).predict_many([path for path, _, _ in rows]))


def accuracy(model, rows):
    return np.mean([answer.label == label for answer, (_, label, _) in zip(answers(model, rows), rows, strict=True)])


@pytest.mark.parametrize(
    ("counts", "speakers"),
    [([10] * 4, 4), ([10] * 4, 1), ([10] * 4, 0), ([22, 10, 6, 2], 3), ([2, 2, 2, 2], 0)],
    ids=str,
)
def test_a_few_labels_beat_both_alternatives(counts, speakers, sequences, started, old, unseen, train, tmp_path):
    rows = sequences(counts, speakers, shift=4)
    run = started(rows)
    plain = "frontend=precomputed", "model.units=0", "protocol=kfold", "protocol.folds=2", QUICK
    new = train(*table(tmp_path / "plain.csv", rows), *plain)
    right = accuracy(run.model_path, unseen)
    assert right > max(accuracy(old[0], unseen), accuracy(new.model_path, unseen)) + 0.1
    assert run.metrics["shares_speakers"] == (speakers < 2)
    given = answers(run.model_path, unseen)
    assert np.mean([max(answer.probabilities.values()) for answer in given]) == pytest.approx(right, abs=0.2)
    assert np.mean([answer.familiar for answer in given]) > 0.9


def test_audio_far_from_both_sets_of_data_is_unfamiliar(sequences, started, old):
    model = started(sequences([10] * 4, shift=4)).model_path
    assert not any(answer.familiar for answer in answers(model, sequences([2] * 4, shift=100)))
    assert all(answer.familiar for answer in answers(model, old[1][::20]))


def test_the_alternatives_are_those_of_evaluate_and_of_a_plain_run(trained, train, command, cache_dir, tmp_path):
    data = OTHER_VOICES
    run = train(*data, f"start_from={trained.model_path}", QUICK)
    command("evaluate", trained.model_path, *data, f"cache_dir={cache_dir}", "hydra.run.dir=alone")
    separate = {
        "start": json.loads((tmp_path / "alone/metrics.json").read_text()),
        "new": train(*data, QUICK).metrics,
    }
    assert run.metrics["start_from"]["heard"] == 0
    for name, metrics in separate.items():
        assert run.metrics["alternatives"][name]["recall"] == metrics["recall"]
        assert run.metrics["alternatives"][name]["gain"] == pytest.approx(run.metrics["uar"] - metrics["uar"])
    assert "Starting model alone" in (run.folder / "report.html").read_text()
    assert command("predict", run.model_path, predictions(run)[0]["path"], "--explain").status == 0


def test_no_label_of_a_test_speaker_is_used(sequences, started):
    rows = sorted(sequences([8] * 4, shift=4), key=lambda row: row[2])
    relabelled = [[path, rows[7 - number][1], speaker] for number, (path, _, speaker) in enumerate(rows[:8])]
    first, second = (probabilities(predictions(started(each))[:8]) for each in (rows, relabelled + rows[8:]))
    np.testing.assert_allclose(first, second, atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "matched"),
    [
        (["Angry", "happy"], {"angry": "anger", "happy": "happiness"}),
        ([*FOUR, "fear"], dict(zip(FOUR, FOUR, strict=True))),
        (["a", "b", "c", "d"], {}),
    ],
    ids=["fewer", "more", "others"],
)
def test_the_labels_are_the_data_s_own(labels, matched, sequences, started):
    run = started(sequences([12] * len(labels), shift=4, labels=labels))
    metrics, others = run.metrics, run.metrics["alternatives"]
    assert load_model(run.model_path).pipeline.labels == sorted(map(str.lower, labels))
    assert metrics["start_from"]["matched"] == matched
    assert ("start" in others) == bool(matched)
    assert metrics["uar"] > others["new"]["uar"]


def test_a_starting_model_that_is_wrong_is_outgrown(sequences, started):
    metrics = started(sequences([100] * 4, speakers=2, labels=FOUR[::-1])).metrics
    assert metrics["alternatives"]["start"]["uar"] < 0.2
    assert metrics["uar"] >= metrics["alternatives"]["new"]["uar"]


def test_a_class_of_one_speaker_does_not_spoil_the_confidence(sequences, started, unseen):
    rows = sequences([10, 10, 10, 10, 2], shift=4, labels=[*FOUR, "fear"])
    run = started([[path, label, "s0" if label == "fear" else speaker] for path, label, speaker in rows])
    assert np.mean([max(answer.probabilities.values()) for answer in answers(run.model_path, unseen)]) > 0.5
    assert load_model(run.model_path).pipeline.target.neutral_scores.abs().max() < 50


def test_heard_sequences_are_neither_tested_nor_calibrated_on(sequences, started, old, monkeypatch):
    held_out, plain = set(), CrossValidation._held_out

    def spy(study, pipeline, rows):
        held_out.update(study.data.corpus.manifest.utterances[row].path for row in rows)
        return plain(study, pipeline, rows)

    monkeypatch.setattr(CrossValidation, "_held_out", spy)
    new = sequences([6] * 4, speakers=3)
    run = started(old[1][::10] + new)
    assert {Path(row["path"]) for row in predictions(run)} == held_out == {path for path, _, _ in new}
    assert (run.metrics["start_from"]["heard"], run.metrics["shares_speakers"]) == (40, True)
    with pytest.raises(emotion.InputError, match="has heard all"):
        started(old[1][::10])


def test_a_chain_of_models_remembers_copies_of_all_its_audio(train, voices, tmp_path):
    rows, start = listing(voices), []
    for number in range(2):
        data = table(tmp_path / f"{number}.csv", rows[number::3])
        start = [f"start_from={(model := train(*data, *start, 'augment=none', QUICK).model_path)}"]
    for number, row in enumerate(rows):
        samples, rate = soundfile.read(row[0])
        row[0] = tmp_path / f"{number}.wav"
        soundfile.write(row[0], samples / 2, rate)
    run = train(*table(tmp_path / "quieter.csv", rows), *start, "augment=none", QUICK)
    assert {Path(row["path"]) for row in predictions(run)} == {path for path, _, _ in rows[2::3]}
    assert len(load_model(model).training_digests) == 24


@pytest.mark.parametrize("name", ["meslin_acoustic", "meslin_mfcc_views"])
def test_a_model_of_format_1_keeps_its_encoder(name, train):
    path = FORMAT_1 / f"{name}.safetensors"
    run = train(*OTHER_VOICES, f"start_from={path}", "seed=5", "augment=none", QUICK)
    clip = torch.from_numpy(np.load(FORMAT_1 / "clip.npy"))[None]
    before, after = (
        load_model(each).pipeline.encode(clip, torch.tensor([clip.shape[1]]))[0] for each in (path, run.model_path)
    )
    assert torch.equal(before, after)
    assert run.metrics["uar"] > 0.5


def test_a_tuned_encoder_keeps_its_weights_and_learns_no_more(train, tmp_path):
    save_encoder("w2v-bert", tmp_path)
    brief = "protocol=holdout", "protocol.repeats=1", "augment=none", QUICK
    encoder = "frontend=huggingface", f"frontend.name={tmp_path}", "frontend.trainable_layers=1"
    tuned = train(*encoder, "trainer.max_epochs=1", *brief).model_path
    before, after = map(load_file, (tuned, train(*OTHER_VOICES, f"start_from={tuned}", *brief).model_path))
    names = [name for name in before if "layers" in name]
    assert names
    assert all(torch.equal(before[name], after[name]) for name in names)
    with pytest.raises(emotion.InputError, match="trainable_layers=1, or"):
        train(*OTHER_VOICES, f"start_from={tuned}", *encoder)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["frontend=acoustic"], "frontend=precomputed. Leave out frontend=acoustic"),
        (["frontend=precomputed", "frontend.hop=0.5"], "Leave out frontend.hop=0.5"),
        (["model.units=64"], "model.units=0. Leave out model.units=64"),
        (["model=lstm"], "Leave out model=lstm"),
        (["prepare.level=false"], "Leave out prepare.level=false"),
        (["experiment=paper_meslin"], "start_from keeps"),
        (["model.kernels=2"], "linear head"),
        (["target=ratings"], "not with ratings"),
        ([f"start_from={FORMAT_1 / 'lstm_lyon.safetensors'}"], "has another"),
        (["start_from="], "is empty"),
    ],
    ids=lambda value: value[-1][:24] if isinstance(value, list) else "",
)
def test_a_conflict_is_refused(words, message, started, old):
    with pytest.raises(emotion.InputError, match=message):
        started(old[1][::10], *words)


def test_settings_that_agree_or_shape_the_head_are_taken(sequences, started):
    run = started(sequences([4] * 4, speakers=2), "frontend=precomputed", "model.units=0", "model.shrinkage=0.9")
    assert load_model(run.model_path).pipeline.settings["model"]["shrinkage"] == 0.9


def test_runs_from_two_models_at_one_path_are_told_apart(sequences, started, old, command, cache_dir, tmp_path):
    other = started(sequences([4] * 4, speakers=2)).model_path
    data = *table(tmp_path / "few.csv", sequences([4] * 4, speakers=2)), f"cache_dir={cache_dir}", "start_from=a model"
    shutil.copy(old[0], tmp_path / "a model")
    assert "Labels matched with those of a model: anger," in command("check", *data).out
    assert "New model alone" in command("train", *data, "hydra.run.dir=runs/0").out
    assert command("train", *data, "hydra.run.dir=runs/0", QUICK).status == 0
    assert "model.shrinkage was null" in command("train", *data, "hydra.run.dir=runs/0", "model.shrinkage=0.9").err
    assert json.loads((tmp_path / "runs/0/settings.json").read_text())["settings"]["model"]["units"] == 0
    shutil.copy(other, tmp_path / "a model")
    assert "another starting model" in command("train", *data, "hydra.run.dir=runs/0").err
    command("train", *data, "seed=1", "hydra.run.dir=runs/1")
    compared = command("compare", "runs").out
    assert all(f"start_digest={load_model(model).digest[:7]}" in compared for model in (old[0], other))
