"""Finds users' files in their folders."""

import os
from collections import deque
from collections.abc import Collection
from pathlib import Path

from emotion.errors import InputError

_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found"}


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files with these suffixes in any letter case, sorted, without hidden files and the system's own.

    Links are followed, except those that lead back to a folder that holds them.
    """
    found: list[Path] = []
    waiting: deque[tuple[Path, tuple[Path, ...]]] = deque([(folder, ())])
    while waiting:
        current, route = waiting.popleft()
        try:
            real = current.resolve()
            if any(visited.is_relative_to(real) for visited in route):
                continue
            with os.scandir(current) as entries:
                for entry in entries:
                    if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                        continue
                    path = current / entry.name
                    if path.is_dir() if entry.is_symlink() else entry.is_dir():
                        waiting.append((path, (*route, real)))
                    elif path.suffix.lower() in suffixes:
                        found.append(path)
        except OSError as error:
            raise InputError(f"The folder {current} cannot be read ({error.strerror}).") from None
    return sorted(found, key=lambda path: path.parts)
