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


def listed_files(table: Table, folder: Path) -> dict[Place, Path]:
    """Each row's file, whether or not it exists. Relative paths start at `folder`."""

    @cache
    def entries(parent: Path) -> dict[str, list[Path]]:
        """By their name in any letter case and Unicode form, and recordings without their suffix too."""
        named: dict[str, list[Path]] = {}
        with suppress(OSError, ValueError):
            for entry in parent.iterdir():
                for name in {entry.name, entry.stem if entry.suffix.lower() in AUDIO_SUFFIXES | {".npy"} else ""}:
                    named.setdefault(uniform(name), []).append(entry)
        return named

    @cache
    def alike(path: Path) -> list[Path]:
        parents = alike(path.parent) if 1 < len(path.parts) < 100 else []
        return [entry for parent in parents for entry in entries(parent).get(uniform(path.name), [])] or [path]

    def fits(path: Path) -> list[Path]:
        return [path] if os.path.isfile(path) else sorted(filter(os.path.isfile, alike(path)))  # noqa: PTH113

    # Windows's "Copy as path" adds quotation marks.
    names = {at: table.rows[at][table.roles["path"]].strip('"').replace("\\", "/") for at in table.cells("path")}
    # One prefix is taken off all Windows paths. Matching each by its own ending could give two rows the same file.
    foreign = sorted(name for name in names.values() if os.name != "nt" and re.match(r"[A-Za-z]:/|//", name))
    shared = os.path.commonprefix([name.split("/")[:-1] for name in foreign])  # noqa: RUF071 (lists of folders)
    prefixes = ("/".join(shared[:depth]) + "/" for depth in range(1, len(shared) + 1) if any(shared[:depth]))
    sample = foreign[:: len(foreign) // 20 + 1]
    prefix = next((each for each in prefixes if any(fits(folder / name[len(each) :]) for name in sample)), "")
    files = {}
    for place, name in names.items():
        path = absolute_path(name) if name.startswith("~/") else folder / name.removeprefix(prefix)
        files[place], *others = fits(path) or [path if name.isascii() else Path(normalize("NFC", str(path)))]
        if others:
            table.fault(place, "Several files fit the path", listing([file.name for file in (files[place], *others)]))
    return files


def has_audio(file: Path, at: float = 0.0, channel: int | None = None) -> bool:
    with suppress(AudioError):
        return decode(file, 8000, max(at, 0), max(at, 0) + 0.01, channel=channel).size > 0
    return False
