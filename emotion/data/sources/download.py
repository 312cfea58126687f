"""Fetches and unpacks a corpus once, however many runs ask for it."""

import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from emotion.errors import InputError


def made_once(folder: Path, make: Callable[[Path], object]) -> Path:
    """A folder that `make` fills unless it exists. It appears whole or not at all."""
    if folder.is_dir():
        return folder
    draft = folder.with_name(f".{folder.name}.draft")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.is_dir():
                # A run that was killed leaves its draft behind.
                shutil.rmtree(draft, ignore_errors=True)
                try:
                    draft.mkdir()
                    make(draft)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be written ({error.strerror}). Free space or set cache_dir.") from error
    return folder


@dataclass(frozen=True)
class Archive:
    name: str
    url: str
    checksum: str

    def unpacked(self, cache_dir: Path) -> Path:
        return made_once(cache_dir / "corpora" / self.name, self._unpack_into)

    def _unpack_into(self, folder: Path) -> None:
        archive = self._download_into(folder)
        with zipfile.ZipFile(archive) as content:
            content.extractall(folder)
        archive.unlink()

    def _download_into(self, folder: Path) -> Path:
        import pooch
        import requests

        pooch.get_logger().setLevel("WARNING")
        by_hand = f"Or fetch {self.url} yourself, unpack it and give data.path=FOLDER."
        columns = TextColumn(f"Downloading {self.name}"), BarColumn(), DownloadColumn(), TimeRemainingColumn()
        try:
            with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
                downloader = pooch.HTTPDownloader(progressbar=_Bar(progress), chunk_size=1 << 16, timeout=30)
                return Path(pooch.retrieve(self.url, self.checksum, "archive.zip", folder, downloader=downloader))
        except requests.RequestException as error:
            cause = "the connection failed" if error.response is None else f"HTTP status {error.response.status_code}"
            raise InputError(f"{self.name} could not be downloaded ({cause}). Try again. {by_hand}") from error
        except ValueError as error:
            raise InputError(f"The download of {self.name} has the wrong checksum. Try again. {by_hand}") from error


class _Bar:
    """A rich progress bar with the part of tqdm's interface that pooch calls."""

    total = 0

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.task = progress.add_task("", total=None)

    def update(self, count: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=count)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.stop_task(self.task)
