"""The commands in a process that can import only what the light install holds."""

import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.inference.small_models import LONG
from tests.inference.sounds import wav_bytes

ROOT = Path(__file__).parents[2]
LIGHT = [line for line in (ROOT / "requirements-light.txt").read_text().splitlines() if not line.startswith("#")]
#: A module that is None in `sys.modules` cannot be imported.
WITHOUT = "import sys; sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))\n"
COMMAND = "from emotion.cli import main; main()"


def with_dependencies(lines):
    for requirement in map(Requirement, lines):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield canonicalize_name(requirement.name)
            yield from with_dependencies(requires(requirement.name) or [])


@pytest.fixture(scope="module")
def absent():
    held = {"emotion", "silero-vad", *with_dependencies(LIGHT)}
    names = {
        name for name, owners in packages_distributions().items() if held.isdisjoint(map(canonicalize_name, owners))
    }
    assert {"torch", "numba", "lightning", "scipy", "onnx"} <= names
    return " ".join(names - sys.stdlib_module_names - {"emotion"})


@pytest.fixture
def light(absent, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.05, 16000)
    (tmp_path / "call.wav").write_bytes(wav_bytes(LONG))
    # The speech test trims this one, and hears it again.
    (tmp_path / "noise.wav").write_bytes(wav_bytes(noise))

    def run(*words, code=COMMAND):
        with (tmp_path / "call.wav").open("rb") as call:
            command = [sys.executable, "-c", WITHOUT + code, absent, *map(str, words)]
            return subprocess.run(command, stdin=call, capture_output=True, text=True, cwd=tmp_path)

    return run


def test_its_requirements_are_among_those_of_the_full_install():
    full = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(LIGHT) < set(full)
    for name in ("Dockerfile", "docs/deploy.md"):
        (detector,) = re.findall(r'--no-deps \S+ "(silero-vad.*?)"', (ROOT / name).read_text())
        assert detector in full


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("call.wav noise.wav",) * 2,
        ("call.wav --timeline",) * 2,
        ("- --timeline", "call.wav --timeline"),
        ("-", "call.wav"),
    ],
)
def test_it_gives_the_answers_of_the_full_install(light, command, exported, trained, ours, theirs):
    done = light("predict", exported, "--json", *ours.split())
    assert done.returncode == 0, done.stderr
    expected = command("predict", trained.model_path, "--json", *theirs.split())
    answers, references = ([*map(json.loads, text.splitlines())] for text in (done.stdout, expected.out))
    assert any(reference["label"] for reference in references)
    for answer, reference in zip(answers, references, strict=True):
        assert answer.pop("probabilities") == pytest.approx(reference.pop("probabilities"), abs=1e-3)
        assert answer | {"path": ""} == reference | {"path": ""}


def test_it_prints_tables_and_embeds(light, exported, tmp_path):
    assert "call.wav" in light("predict", exported, "call.wav").stdout
    assert "call.wav" in light("predict", exported, "call.wav", "--summary", "--channel", "each", "--csv").stdout
    assert light("embed", exported, "call.wav", "--output", "vectors.npz").returncode == 0
    assert np.load(tmp_path / "vectors.npz")["paths"].tolist() == ["call.wav"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train", "full install"),
        ("export SAVED out.onnx", "full install"),
        ("predict SAVED call.wav", "not an exported file"),
        ("predict EXPORTED call.wav --timeline --plot out.png", "--plot needs the full install"),
        ("predict EXPORTED call.wav --explain", "cannot be explained"),
        ("predict EXPORTED missing.wav", "missing"),
    ],
)
def test_what_it_cannot_do_gets_one_line(light, exported, trained, words, cause):
    done = light(*({"SAVED": trained.model_path, "EXPORTED": exported}.get(word, word) for word in words.split()))
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert line.startswith("error: ")
    assert cause in line


def test_python_takes_samples_and_refuses_training(light, exported):
    code = f"""
import emotion, numpy
print(emotion.load({str(exported)!r}, speech_test=False).predict(numpy.sin(range(8000)).tolist(), 8000).has_speech)
try:
    emotion.train()
except emotion.InputError as error:
    print(error)
"""
    assert light(code=code).stdout.startswith("True\nemotion.train needs the full install")
