"""The light install, which this builds with pip, and exported models against PyTorch. They are trained on EmoDB."""

import json
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import emotion
from benchmarks.degrading import RATE, telephone
from benchmarks.harness import EMOTION, Row, corpus, data, duration, race, train, whole_process
from benchmarks.survey import write
from emotion.audio import audio_files, decode

ROOT = Path(__file__).parents[2]
OTHER_SYSTEMS = (("rasta_plp", "meslin"), ("mfcc", "lstm"))
CALL_SECONDS = 120


def run() -> Iterator[Row]:
    clips = sorted((decode(file, RATE) for file in audio_files(corpus("emodb"))), key=len)
    sample = [*clips[::10], clips[-1], *(clip[8000:16000] for clip in clips[::50])]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        light = install_light(folder / "light")
        size = sum(path.lstat().st_blocks * 512 for path in (folder / "light").rglob("*"))
        yield Row("The light install on disk, with pip", f"{size / 1e6:.0f} MB")

        clip, call = write(folder / "clip.wav", clips[len(clips) // 2], RATE), write(folder / "call.wav", talk(), RATE)
        for name, model in {"The default model": trained(folder / "default"), "general": "general"}.items():
            path = folder / "model.onnx"
            yield export(name, model, path)
            ours, theirs = (*light, "predict", path), (*EMOTION, "predict", model)
            yield from speeds(name, ours, theirs, {"one clip": clip, "the call": call})
            if model != "general":
                yield from speeds(name, ours, theirs, {"all of EmoDB": corpus("emodb")})
            yield on_call(name, ours, theirs, call)
            yield on_clips(name, model, path, sample)
        for frontend, kind in OTHER_SYSTEMS:
            model = trained(folder / kind, f"frontend={frontend}", f"model={kind}", "trainer.max_epochs=3")
            yield export(f"{kind} on {frontend}", model, path)
            yield on_clips(f"{kind} on {frontend}", model, path, sample)


def install_light(folder: Path) -> tuple[object, ...]:
    """As docs/deploy.md says. It returns the command."""
    full = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (detector,) = (line for line in full if line.startswith("silero-vad"))
    alone = "env", "-u", "PYTHONPATH", "-u", "PYTHONDONTWRITEBYTECODE"
    whole_process(sys.executable, "-m", "venv", folder)
    for words in (("-r", ROOT / "requirements-light.txt"), ("--no-deps", ROOT, detector)):
        whole_process(*alone, folder / "bin" / "pip", "install", "--quiet", *words)
    return *alone, folder / "bin" / "emotion"


def trained(folder: Path, *overrides: str) -> Path:
    train(*data("emodb"), *overrides, folder=folder)
    return folder / "model.safetensors"


def talk() -> np.ndarray:
    """Turns from RAVDESS through a telephone, with pauses and the hiss of a line."""
    random = np.random.default_rng(0)
    files = random.choice(audio_files(corpus("ravdess")), CALL_SECONDS // 2, replace=False)
    turns = [np.pad(decode(file, RATE), (0, random.integers(RATE))) for file in files]
    samples = np.concatenate([0.1 * turn / np.abs(turn).max() for turn in turns])[: CALL_SECONDS * RATE]
    return telephone(samples + random.normal(0, 5e-4, len(samples)), random).astype(np.float32)


def export(name: str, model: Path | str, path: Path) -> Row:
    done = whole_process(*EMOTION, "export", model, path)
    cost = f"{path.stat().st_size / 1e6:.2f} MB, {duration(done.seconds)}, {done.peak_gigabytes:.1f} GB"
    return Row(f"{name}: the file, and its export's time and memory", cost)


def speeds(name: str, ours: Sequence[object], theirs: Sequence[object], inputs: dict[str, Path]) -> Iterator[Row]:
    for what, audio in inputs.items():
        yield race(
            f"{name}: `predict` of {what}, whole process, light against torch",
            lambda audio=audio: whole_process(*ours, audio),
            lambda audio=audio: whole_process(*theirs, audio),
        )


def on_call(name: str, ours: Sequence[object], theirs: Sequence[object], call: Path) -> Row:
    """Its timeline, and its one answer."""

    def answers(command: Sequence[object]) -> list[dict]:
        outputs = (whole_process(*command, call, "--json", *more).output for more in (["--timeline"], []))
        return [json.loads(line) for output in outputs for line in output.splitlines()]

    light, full = answers(ours), answers(theirs)
    numbers = [[value for each in own for value in each.pop("probabilities").values()] for own in (light, full)]
    what = f"{name}: a call of {CALL_SECONDS} s, light against torch"
    if light != full:
        return Row(what, f"DIFFERENT spans, labels or `familiar`, in {len(light) - 1} against {len(full) - 1} spans")
    difference = np.abs(np.subtract(*numbers)).max()
    return Row(what, f"the same {len(full) - 1} spans, labels and `familiar`; probabilities within {difference:.1e}")


def on_clips(name: str, model: Path | str, path: Path, clips: list[np.ndarray]) -> Row:
    ours, theirs = (
        [[*answer.probabilities.values()] for answer in emotion.load(each, speech_test=False).predict_many(clips, RATE)]
        for each in (path, model)
    )
    return Row(f"{name}: largest difference over {len(clips)} clips", f"{np.abs(np.subtract(ours, theirs)).max():.1e}")
