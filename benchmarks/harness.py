"""What the benchmarks share: timing, whole runs, and the rows that they report."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

EMOTION = [sys.executable, "-m", "emotion"]
#: Linux starts a child's peak memory at its parent's, so a command is measured from this small parent.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, sep="\\n")
"""


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    peer: str = ""
    ratio: str = ""


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_gigabytes: float
    output: str


def corpus(name: str) -> Path:
    if "EMOTION_CORPORA" not in os.environ:
        raise SystemExit(f"Set EMOTION_CORPORA to a folder that holds {name}/.")
    return Path(os.environ["EMOTION_CORPORA"]).resolve() / name


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    with threadpool_limits(count):
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


@contextmanager
def one_core() -> Iterator[None]:
    """One thread on one core, for a peer such as Praat that starts threads of its own."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with threads(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def best_times(*contenders: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each one's best time. They take turns, so that a slow spell of the machine falls on all of them."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def percents(fractions: Iterable[float]) -> str:
    return ", ".join(f"{100 * fraction:.1f}" for fraction in fractions)


def speed_row(what: str, ours: float, peer: float) -> Row:
    return Row(what, duration(ours), duration(peer), f"{peer / ours:.3g}×")


def race(what: str, ours: Callable[[], object], peer: Callable[[], object], rounds: int = 3) -> Row:
    return speed_row(what, *best_times(ours, peer, rounds=rounds))


def whole_process(*command: object) -> Finished:
    """Run a command to its end, and measure its time and its largest resident memory."""
    done = subprocess.run([sys.executable, "-S", "-c", METER, *map(str, command)], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"Failed: {command}")
    *output, seconds, kibibytes = done.stdout.splitlines()
    return Finished(float(seconds), int(kibibytes) * 1024 / 1e9, "\n".join(output))


def train(*overrides: str, verb: str = "train", folder: Path | None = None) -> tuple[dict[str, Any], Finished]:
    """The metrics and the cost of one `emotion train`, with an empty cache unless an override names another."""
    with tempfile.TemporaryDirectory() as scratch:
        cache = [] if any(override.startswith("cache_dir=") for override in overrides) else [f"cache_dir={scratch}/c"]
        folder = folder or Path(scratch, "run")
        finished = whole_process(*EMOTION, verb, *overrides, *cache, f"hydra.run.dir={folder}")
        return json.loads((folder / "metrics.json").read_text()), finished


@contextmanager
def scorer(name: str) -> Iterator[Callable[..., dict[str, Any]]]:
    """A function from overrides to the metrics of a run on a corpus. Its runs share this process and one cache."""
    import emotion

    with tempfile.TemporaryDirectory() as scratch:

        def metrics(*overrides: str) -> dict[str, Any]:
            places = f"cache_dir={scratch}", f"hydra.run.dir={tempfile.mkdtemp(dir=scratch)}"
            return emotion.train(*data(name), *places, *overrides).metrics

        yield metrics


def data(name: str) -> tuple[str, str]:
    """The overrides that select a corpus."""
    return f"data={name}", f"data.path={corpus(name)}"
