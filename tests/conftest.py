import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

import emotion
from emotion.cli import main

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    folder = Path(os.environ[variable]).resolve()
    assert folder.is_dir(), f"{variable} names no folder"
    return folder


@pytest.fixture(params=DEVICES)
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def corpora():
    """A folder that holds emodb/, ravdess/, japanese_vowels/ and file-names/."""
    return folder_from("EMOTION_CORPORA")


@pytest.fixture(scope="session")
def golden():
    """A folder of the reference programs' outputs, those on recorded speech among them."""
    return folder_from("EMOTION_GOLDEN")


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def voices(cache_dir):
    """36 generated clips as <speaker>/<label>/<take>.wav: three speakers, four emotions. Do not change them."""
    pytest.importorskip("av")
    from emotion.data.sources import load_manifest

    manifest = load_manifest({"kind": "demo", "speakers": 3, "clips": 3, "seconds": 0.8}, cache_dir)
    return manifest.utterances[0].path.parents[2]


@pytest.fixture
def own_voices(voices, tmp_path):
    """A copy of `voices` that a test may change."""
    return Path(shutil.copytree(voices, tmp_path / "voices"))


@pytest.fixture(scope="session")
def train(voices, cache_dir, tmp_path_factory):
    """`emotion.train` into a new folder, on `voices` unless the overrides choose other data."""
    pytest.importorskip("hydra")

    def run(*overrides):
        chosen = {override.partition("=")[0] for override in overrides}
        defaults = {"cache_dir": cache_dir, "hydra.run.dir": tmp_path_factory.mktemp("run")}
        if "data" not in chosen:
            defaults |= {"data": "folder", "data.path": voices}
        return emotion.train(*(f"{key}={value}" for key, value in defaults.items() if key not in chosen), *overrides)

    return run


@pytest.fixture(scope="session")
def trained(train):
    """A run with the default settings on `voices`."""
    return train()


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """The `emotion` command in this process, which spares its start-up. It runs in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
    monkeypatch.setenv("COLUMNS", "200")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["emotion", *map(str, words)])
        status = None
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        if isinstance(status, str):
            status, err = 1, err + status
        return SimpleNamespace(status=status or 0, out=out, err=err)

    return run
