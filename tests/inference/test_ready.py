"""The ready model, `general`."""

import json
from pathlib import Path

import emotion
from emotion.experiment import compose, typed
from emotion.inference.model_file import FORMAT, read_file
from emotion.inference.ready import model_path
from emotion.workflows.settings import TrainSettings

#: By RAVDESS's numbers. The model has heard none of that corpus.
EMOTIONS = {"01": "neutral", "05": "anger"}


def test_it_was_trained_with_the_settings_of_its_experiment():
    header, _ = read_file(model_path("general"))
    settings = typed(compose("train", ["experiment=general"]), TrainSettings)
    own = header["pipeline"]
    assert (own["frontend"], own["model"], own["labels"]) == (settings.frontend, settings.model, settings.data["keep"])
    assert (header["format"], header["synthetic"]) == (FORMAT, False)


def test_a_file_of_that_name_comes_first_but_a_folder_does_not(trained, tmp_path, monkeypatch):
    ready = model_path("general")
    monkeypatch.chdir(tmp_path)
    Path("general").mkdir()
    assert model_path("general") == ready
    Path("general").rmdir()
    Path("general").write_bytes(trained.model_path.read_bytes())
    assert emotion.load("general").pipeline.settings["frontend"]["kind"] == "acoustic"


def test_it_labels_recorded_speech_and_knows_its_training_audio(corpora, command, cache_dir, tmp_path):
    """It downloads whisper-small."""
    clips = {
        str(path): label
        for number, label in EMOTIONS.items()
        for path in sorted((corpora / "ravdess").glob(f"Actor_0[1-4]/03-01-{number}-01-01-01-*"))
    }
    result = command("predict", "general", *clips, "--json")
    answers = [json.loads(line) for line in result.out.splitlines()]
    assert len(answers) == 8, result.err
    assert sum(answer["label"] == clips[answer["path"]] for answer in answers) >= 6

    (folder := tmp_path / "emodb").mkdir()
    for name in ("03a01Fa.wav", "03a01Nc.wav", "08a01Na.wav", "08a01Fd.wav"):
        (folder / name).write_bytes((corpora / "emodb" / "wav" / name).read_bytes())
    data = "data=emodb", f"data.path={folder}", f"cache_dir={cache_dir}"
    result = command("evaluate", "general", *data, "hydra.run.dir=run")
    assert result.status == 0, result.err
    assert json.loads(Path("run/metrics.json").read_text())["heard"] == 4
