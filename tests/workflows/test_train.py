import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from safetensors.torch import load_file
from sklearn.metrics import balanced_accuracy_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import emotion
from emotion.data.voice import Voice, speak
from emotion.errors import InputError
from emotion.inference.model_file import load_model, save_model
from emotion.workflows.trainers import Fit
from tests.training.runs import listing, predictions, probabilities, table


def test_the_run_folder_holds_the_results(trained):
    names = {"metrics.json", "predictions.csv", "model.safetensors", "report.html", "settings.json", "tensorboard"}
    assert {path.name for path in trained.folder.iterdir()} == names
    assert json.loads((trained.folder / "metrics.json").read_text()) == trained.metrics
    rows = predictions(trained)
    assert len(rows) == 36
    assert all(row["speaker"] == f"s0{int(row['fold']) + 1}" for row in rows)
    uar = balanced_accuracy_score([row["label"] for row in rows], [row["predicted"] for row in rows])
    assert trained.metrics["uar"] == pytest.approx(uar)
    assert uar > 0.4
    np.testing.assert_allclose(probabilities(rows).sum(1), 1)


def test_tensorboard_gets_scores_settings_and_the_confusion_matrix(trained):
    events = EventAccumulator(str(trained.folder / "tensorboard")).Reload()
    assert events.Scalars("test/uar")[0].value == pytest.approx(trained.metrics["uar"])
    assert len(events.Scalars("test/uar_by_fold")) == 3
    assert events.Images("test/confusion")
    assert b"model.shrinkage" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]


def test_a_model_is_always_saved_as_the_same_bytes(trained, tmp_path):
    saved = load_model(trained.model_path)
    for _ in range(20):
        save_model(tmp_path / "copy.safetensors", saved)
        assert (tmp_path / "copy.safetensors").read_bytes() == trained.model_path.read_bytes()


def test_a_seed_decides_the_result(train, trained, tmp_path):
    again = train(f"cache_dir={tmp_path}")
    assert predictions(again) == predictions(trained)
    assert again.model_path.read_bytes() == trained.model_path.read_bytes()
    assert predictions(train("seed=1")) != predictions(trained)


@pytest.mark.parametrize("model", [["model=meslin"], ["model=lstm", "trainer.max_epochs=2"]], ids=str)
def test_nothing_is_learned_from_test_speakers(model, train, own_voices, tmp_path, monkeypatch):
    def first_fold(rows):
        learned = []

        def spy(self, data):
            pipeline, *rest = fit(self, data)
            if not np.isin(range(12), [*data.fold.training, *data.fold.validation]).any():
                learned.append({name: value.tolist() for name, value in pipeline.state_dict().items()})
            return pipeline, *rest

        monkeypatch.setattr(Fit, "run", spy)
        run = train(*table(tmp_path / "table.csv", rows), *model, "cache_gigabytes=0", "batch_seconds=0.1")
        return learned, probabilities(predictions(run)[:1])

    # One utterance a batch, since rounding may depend on the other lengths in a batch.
    fit, rows = Fit.run, listing(own_voices)
    learned, first_answer = first_fold(rows)
    for row in rows[:12]:
        soundfile.write(row[0].with_suffix(".flac"), soundfile.read(row[0])[0][::-1], 16000)
    labels = [row[1] for row in rows[:12]][::-1]
    changed = [[path.with_suffix(".flac"), label, "s01"] for (path, _, _), label in zip(rows, labels, strict=False)]
    changed[0][0] = rows[0][0]
    learned_again, same_answer = first_fold(changed + rows[12:])
    assert learned
    assert learned_again == learned
    np.testing.assert_allclose(same_answer, first_answer, atol=1e-5)


def test_audio_that_shows_only_the_speaker_scores_chance(train, tmp_path):
    random, rows = np.random.default_rng(0), []
    for speaker in range(40):
        voice = Voice(*random.uniform([90, 1, 3, 0.2, 200, 0.05, 0.85], [260, 3, 6, 0.4, 1600, 0.3, 1.2]))
        for take in range(3):
            path = tmp_path / f"{speaker}-{take}.wav"
            soundfile.write(path, speak(replace(voice, pitch=voice.pitch * 1.02**take), 0.5, speaker), 16000)
            rows.append([path, "ab"[speaker % 2], speaker])
    data = table(tmp_path / "table.csv", rows)
    honest, leaky = train(*data), train(*data, "protocol=kfold", "protocol.folds=5")
    assert honest.metrics["uar"] < 0.66
    assert any("Labels follow speakers" in note for note in honest.metrics["notes"])
    assert leaky.metrics["uar"] > 0.9
    assert leaky.metrics["shares_speakers"]


def test_a_copied_folder_does_not_leak(train, own_voices):
    shutil.copytree(own_voices / "s01", own_voices / "copy")
    run = train(f"data.path={own_voices}")
    rows = predictions(run)
    original, copy = (probabilities(row for row in rows if row["speaker"] == name) for name in ("s01", "copy"))
    assert (original.argmax(1) == copy.argmax(1)).all()
    assert run.metrics["speakers"][0]["accuracy"] < 1
    assert any("24 files share their audio" in note for note in run.metrics["notes"])


def test_a_class_that_one_speaker_has_is_tested_and_missed(train, own_voices):
    for speaker in ("s02", "s03"):
        shutil.rmtree(own_voices / speaker / "anger")
    metrics = train(f"data.path={own_voices}").metrics
    assert metrics["recall"]["anger"] == 0
    assert any("Only one speaker has 'anger'" in note for note in metrics["notes"])


def test_the_file_predicts_with_the_settings_of_its_run(train, own_voices, tmp_path):
    settings = ["frontend=rasta_plp", "frontend.order=9", "model.units=20", "model.kernels=2", "prepare.level=false"]
    run = train(f"data.path={own_voices}", f"cache_dir={tmp_path / 'cache'}", *settings)
    clips = [(path.parent.name, soundfile.read(path)[0]) for path in own_voices.rglob("*.wav")]
    shutil.rmtree(own_voices)
    shutil.rmtree(tmp_path / "cache")
    recognizer = emotion.load(run.model_path)
    assert recognizer.pipeline.level is None
    assert recognizer.pipeline.frontend.width == 10
    assert np.mean([recognizer.predict(samples, 16000).label == label for label, samples in clips]) > 0.9


def test_a_model_of_steady_sounds_labels_them(train, tmp_path):
    time = np.arange(8000) / 16000
    for number in range(12):
        path = tmp_path / str(number % 3) / ("high" if number % 2 else "low") / f"{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, 0.5 * np.sin(2 * np.pi * ((900 if number % 2 else 200) + number) * time), 16000)
    assert emotion.load(train(f"data.path={tmp_path}").model_path).predict(path).label == "high"


def test_the_final_model_has_a_fitted_temperature(trained):
    assert load_file(trained.model_path)["temperature"] > 1


def test_a_finished_run_is_not_overwritten_by_another(train, trained, own_voices, tmp_path):
    before = trained.model_path.read_bytes()
    with pytest.raises(InputError, match="seed was 0, is 1"):
        train(f"hydra.run.dir={trained.folder}", "seed=1")
    assert trained.model_path.read_bytes() == before

    same = f"hydra.run.dir={tmp_path / 'run'}", f"data.path={own_voices}"
    train(*same)
    next(own_voices.rglob("*.wav")).unlink()
    with pytest.raises(InputError, match="other data"):
        train(*same)


def test_a_run_on_edited_ratings_is_a_run_on_other_data(train, voices, tmp_path):
    def rated(first):
        rows = [[path, speaker, number + first] for number, (path, _, speaker) in enumerate(listing(voices))]
        data = table(tmp_path / "table.csv", rows, ("path", "speaker", "arousal"))
        return train(*data, "target=ratings", "data.columns.ratings=[arousal]", f"hydra.run.dir={tmp_path / 'run'}")

    rated(0)
    with pytest.raises(InputError, match="other data"):
        rated(1)


@pytest.mark.parametrize("key", ["versions", "source_digest"])
def test_folds_from_another_version_are_not_pooled(key, train, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr("emotion.workflows.crossvalidation.CrossValidation.fit_final", lambda *_: 1 / 0)
        train(f"hydra.run.dir={tmp_path}")
    record = tmp_path / "settings.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {key: "earlier"}))
    with pytest.raises(InputError, match="another version"):
        train(f"hydra.run.dir={tmp_path}")


@pytest.mark.parametrize("failing", ["fold_01.json", "report.html", "model.safetensors", "metrics.json"])
def test_a_full_disk_leaves_nothing_half_written_and_the_run_resumes(failing, train, trained, tmp_path, monkeypatch):
    def write_some(path, content):
        write_bytes(path, content[: len(content) // 2] if drafts[-1].name == failing else content)
        if drafts[-1].name == failing:
            raise OSError(28, "No space left on device")

    drafts, write_bytes, atomically = [], type(tmp_path).write_bytes, emotion.files.atomically
    with monkeypatch.context() as patch:
        patch.setattr(emotion.files, "atomically", lambda path: drafts.append(path) or atomically(path))
        patch.setattr(type(tmp_path), "write_bytes", write_some)
        with pytest.raises(OSError, match="No space"):
            train(f"hydra.run.dir={tmp_path}")
    assert not {failing, "metrics.json"} & {path.name for path in tmp_path.rglob("*")}
    assert not list(tmp_path.rglob("*.draft"))
    assert predictions(train(f"hydra.run.dir={tmp_path}")) == predictions(trained)


def test_sequences_are_scaled_by_each_training_fold(train, tmp_path):
    random, rows = np.random.default_rng(0), []
    for number in range(60):
        rising = number % 2
        ramp = np.linspace(-1, 1, random.integers(5, 20))[:: 1 if rising else -1]
        noise = random.normal(0, 0.2, (len(ramp), 2))
        np.save(tmp_path / f"{number}.npy", 1e6 + 1e4 * (np.c_[ramp, 0 * ramp] + noise))
        rows.append([f"{number}.npy", "up" if rising else "down", "train" if number < 40 else "test"])
    data = *table(tmp_path / "table.csv", rows, ("path", "label", "split")), "frontend=precomputed", "protocol=given"
    run = train(*data)
    assert run.metrics["accuracy"] == 1
    assert emotion.load(run.model_path).predict(tmp_path / "59.npy").label == "up"

    np.save(tmp_path / "59.npy", np.full((9, 2), -1e9))
    np.testing.assert_allclose(*(probabilities(predictions(each)[:-1]) for each in (train(*data), run)), atol=1e-6)
