"""Finds the files that a table lists, perhaps as another computer names them."""

import os
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from emotion.folders import absolute_path

_ON_WINDOWS = re.compile(r"[A-Za-z]:/|//")


def local_files(cells: Collection[str], folder: Path) -> dict[str, Path]:
    """Each cell's file, whether or not it exists. Relative paths start at `folder`."""
    # Windows's "Copy as path" adds quotation marks.
    names = {cell: cell.strip('"').replace("\\", "/") for cell in cells}
    foreign = sorted(name for name in names.values() if _ON_WINDOWS.match(name)) if os.name != "nt" else []
    prefix = _foreign_prefix(foreign, folder)
    return {cell: _file(folder, name.removeprefix(prefix)) for cell, name in names.items()}


def _foreign_prefix(names: list[str], folder: Path) -> str:
    """What `folder` was called where these Windows paths were written.

    One prefix is taken off them all. Matching each by its own ending could give two rows the same file.
    """
    shared = os.path.commonprefix([name.split("/")[:-1] for name in names])  # noqa: RUF071 (lists of folders)
    sample = names[:: len(names) // 20 + 1]
    for depth in range(1, len(shared) + 1):
        prefix = "/".join(shared[:depth]) + "/"
        if prefix.strip("/") and any(_exists(_file(folder, name.removeprefix(prefix))) for name in sample):
            return prefix
    return ""


def _file(folder: Path, name: str) -> Path:
    if name.startswith("~/"):
        name = str(absolute_path(name))
    if name.isascii():
        return folder / name
    # macOS writes an accent as a character of its own, and other systems tell the two spellings apart.
    spellings = [
        folder / name,
        folder / unicodedata.normalize("NFC", name),
        folder / unicodedata.normalize("NFD", name),
    ]
    return next(filter(_exists, spellings), spellings[1])


def _exists(path: Path) -> bool:
    """Unlike `Path.exists`, this does not raise on a name that the system cannot take."""
    return os.path.exists(path)  # noqa: PTH110
