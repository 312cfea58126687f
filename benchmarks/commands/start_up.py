"""What a user waits for before any work is done: help, a mistake's message, and the first run's compilation."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import EMOTION, Row, best_times, duration, whole_process

MISTAKES = (
    "trian",
    "predict --jsno model.safetensors call.wav",
    "train --mutlirun",
    "train data=emodbb",
    "train modle=lstm",
    "train model.unitz=3",
    "train +model.unitz=3",
)
#: The variables that move each cache to an empty folder. pip compiles Python's bytecode as it installs; uv does not.
INSTALLS = {
    "as pip installs": ("NUMBA_CACHE_DIR", "MPLCONFIGDIR"),
    "with no bytecode either": ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "PYTHONPYCACHEPREFIX"),
}


def answer(words: str, refused: bool) -> None:
    done = subprocess.run([*EMOTION, *words.split()], capture_output=True, text=True)
    assert ("error: " in done.stderr) == bool(done.returncode) == refused, done.stderr


def first_run(install: str) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        command = "env", "-u", "PYTHONDONTWRITEBYTECODE", *(f"{name}={scratch}/{name}" for name in INSTALLS[install])
        places = ((f"cache_dir={scratch}/cache_{number}", f"hydra.run.dir={scratch}/{number}") for number in range(2))
        first, later = (whole_process(*command, *EMOTION, "train", *place).seconds for place in places)
    what = f"The first `emotion train`, {install}, beside the next"
    return Row(what, duration(first), duration(later), f"{duration(first - later)} more")


def run() -> Iterator[Row]:
    for words in ("--help", "train --help", *MISTAKES):
        yield Row(f"`emotion {words}`", duration(*best_times(partial(answer, words, words in MISTAKES))))
    yield from map(first_run, INSTALLS)
