"""A run's folder: claimed by one run, resumable, and never overwritten by a different one."""

import hashlib
import json
import platform
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from emotion import __version__
from emotion.data.manifest import Manifest
from emotion.errors import InputError, require
from emotion.evaluation.flat_settings import flattened
from emotion.files import source_digest, write_atomically
from emotion.workflows.settings import PLACEMENT, CorpusSettings

LIBRARIES = (
    "torch",
    "torchaudio",
    "lightning",
    "numba",
    "numpy",
    "scikit-learn",
    "av",
    "hydra-core",
    "scipy",
    "silero-vad",
)
#: Settings that say only where the work is done or how it is shown, and may change when a run is resumed.
INCIDENTAL = ("cache_", "batch_seconds", "logger", "report.", *(f"trainer.{name}" for name in PLACEMENT))
#: With `start_from`, these are known only once the starting model is open.
ADOPTED = ("prepare.", "frontend.", "model.")
RESULTS = ("metrics.json", "predictions.csv", "clusters.csv", "model.safetensors", "report.html", "unfinished")
ANOTHER_FOLDER = "Repeat that run's command to resume it, or choose another hydra.run.dir."


class RunFolder:
    def __init__(self, path: Path, settings: CorpusSettings, command: str) -> None:
        self.path = path
        self.record: dict[str, Any] = {
            "settings": asdict(settings),
            "command": command,
            "versions": {"emotion": __version__, "python": platform.python_version()}
            | {library: version(library) for library in LIBRARIES},
            "source_digest": source_digest("**/*.py"),
        }
        self._start = time.perf_counter()

    @property
    def _record_path(self) -> Path:
        return self.path / "settings.json"

    @property
    def _unfinished(self) -> Path:
        return self.path / "unfinished"

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @contextmanager
    def claimed(self) -> Iterator["RunFolder"]:
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Choose another hydra.run.dir.") from None
        try:
            self._require_same_settings(ADOPTED if self.record["settings"].get("start_from") else ())
            yield self
        finally:
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)

    def adopt(self, settings: CorpusSettings) -> None:
        """Record the settings as a starting model has completed them."""
        self.record["settings"] = asdict(settings)
        self._require_same_settings()

    def begin(
        self, manifest: Manifest, digests: Sequence[str], other_input: bytes = b"", start: str | None = None
    ) -> None:
        """Record the settings, the data and a starting model's digest, once the data have passed their checks."""
        rows = [
            [each.label, each.speaker, each.split, each.corpus, each.ratings, each.votes, digest]
            for each, digest in zip(manifest.utterances, digests, strict=True)
        ]
        self.record["data_digest"] = hashlib.sha256(json.dumps(rows).encode() + other_input).hexdigest()
        self.record |= {"start_digest": start} if start else {}
        if earlier := self._earlier():
            same = earlier.get("start_digest") == start
            require(same, f"{self.path} holds a run from another starting model. Choose another hydra.run.dir.")
            same = earlier.get("data_digest") == self.record["data_digest"]
            require(same, f"{self.path} holds a run on other data. Choose another hydra.run.dir.")
        _write_json(self._record_path, self.record)

    def keep(self, name: str, result: Mapping[str, Any]) -> None:
        _write_json(self._unfinished / f"{name}.json", result)
        self.checkpoint(name).unlink(missing_ok=True)

    def kept(self, name: str) -> dict[str, Any] | None:
        path = self._unfinished / f"{name}.json"
        return json.loads(path.read_bytes()) if path.exists() else None

    def checkpoint(self, name: str) -> Path:
        return self._unfinished / f"{name}.ckpt"

    def finish(self, metrics: Mapping[str, Any]) -> None:
        """`metrics.json` comes last, so a folder that has it is complete."""
        _write_json(self.path / "metrics.json", metrics)
        shutil.rmtree(self._unfinished, ignore_errors=True)

    def _earlier(self) -> dict[str, Any] | None:
        if not self._record_path.exists():
            return None
        try:
            earlier = json.loads(self._record_path.read_bytes())
            return earlier | {"settings": flattened(earlier["settings"])}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{self._record_path} is not a run's record. Choose another hydra.run.dir.") from None

    def _require_same_settings(self, pending: tuple[str, ...] = ()) -> None:
        if not (earlier := self._earlier()):
            taken = [name for name in RESULTS if (self.path / name).exists()]
            require(not taken, f"{self.path} already holds {', '.join(taken)}. Choose another hydra.run.dir.")
            return
        same_code = all(earlier.get(key) == self.record[key] for key in ("versions", "source_digest"))
        require(
            same_code or not (self._unfinished.exists() or (self.path / "metrics.json").exists()),
            f"{self.path} holds a run by another version of emotion or its libraries. Choose another hydra.run.dir.",
        )
        before, now = earlier["settings"], flattened(self.record["settings"])
        compared = [name for name in {**before, **now} if not name.startswith((*INCIDENTAL, *pending))]
        changed = [name for name in compared if before.get(name) != now.get(name)]
        changes = "; ".join(f"{name} was {before.get(name)}, is {now.get(name)}" for name in changed[:3])
        require(not changed, f"{self.path} holds a run with other settings ({changes}). {ANOTHER_FOLDER}")


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")
