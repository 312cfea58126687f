"""Finds the files that a table lists, perhaps as another computer names them."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from unicodedata import normalize

from emotion.audio import AUDIO_SUFFIXES, AudioError, decode
from emotion.data.spelling import uniform
from emotion.data.tables.table import Place, Table
from emotion.errors import listing
from emotion.folders import absolute_path

_WINDOWS = re.compile(r"[A-Za-z]:/|//")


def listed_files(table: Table, folder: Path) -> dict[Place, Path]:
    """Each row's file, whether or not it exists. Relative paths start at `folder`."""

    @cache
    def entries(parent: Path) -> dict[str, list[Path]]:
        """A folder's entries by name, in any letter case and Unicode form. Recordings also go without a suffix."""
        named: dict[str, list[Path]] = {}
        with suppress(OSError, ValueError):
            for entry in parent.iterdir():
                for name in {entry.name, entry.stem if entry.suffix.lower() in AUDIO_SUFFIXES | {".npy"} else ""}:
                    named.setdefault(uniform(name), []).append(entry)
        return named

    def alike(parents: list[Path], name: str) -> list[Path]:
        return [entry for parent in parents if (own := entries(parent)) for entry in own.get(uniform(name), [])]

    @cache
    def folders_like(path: Path) -> list[Path]:
        return alike(folders_like(path.parent) if 1 < len(path.parts) < 100 else [], path.name) or [path]

    @cache
    def opened(name: str) -> tuple[Path, list[Path], set[str] | None]:
        """A folder that rows name, those that are named like it, and its files. The disk is asked once a folder."""
        parent = absolute_path(name) if name.startswith("~/") else folder / name
        return parent, folders_like(parent), _files_in(parent)

    def fits(name: str) -> tuple[Path, list[Path]]:
        """The path as it is written, and the files that it may mean."""
        head, slash, tail = name.rpartition("/")
        parent, parents, present = opened(head + slash)
        path = parent / tail
        if os.path.isfile(path) if present is None else tail in present:  # noqa: PTH113
            return path, [path]
        return path, sorted(filter(os.path.isfile, alike(parents, tail)))

    # Windows's "Copy as path" adds quotation marks.
    typed = ((at, row.get(table.roles["path"], "")) for at, row in table.rows.items())
    names = {at: name.strip('"').replace("\\", "/") for at, name in typed if name[:1].isalnum() or uniform(name)}
    # One prefix is taken off all Windows paths. Matching each by its own ending could give two rows the same file.
    foreign = sorted(name for name in names.values() if os.name != "nt" and _WINDOWS.match(name))
    shared = os.path.commonprefix([name.split("/")[:-1] for name in foreign])  # noqa: RUF071 (lists of folders)
    prefixes = ("/".join(shared[:depth]) + "/" for depth in range(1, len(shared) + 1) if any(shared[:depth]))
    sample = foreign[:: len(foreign) // 20 + 1]
    prefix = next((each for each in prefixes if any(fits(name[len(each) :])[1] for name in sample)), "")
    files = {}
    for place, name in names.items():
        path, found = fits(name.removeprefix(prefix))
        files[place], *others = found or [path if name.isascii() else Path(normalize("NFC", str(path)))]
        if others:
            table.fault(place, "Several files fit the path", listing([file.name for file in (files[place], *others)]))
    return files


def _files_in(folder: Path) -> set[str] | None:
    """The names of a folder's files. None where it may hold files, but cannot be listed."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name for entry in entries if entry.is_file()}
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return set()
    except OSError:
        return None


def has_audio(file: Path, at: float = 0.0, channel: int | None = None) -> bool:
    with suppress(AudioError):
        return decode(file, 8000, max(at, 0), max(at, 0) + 0.01, channel=channel).size > 0
    return False
