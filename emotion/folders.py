"""Finds users' files in their folders."""

import os
from collections import Counter, deque
from collections.abc import Collection, Iterable
from pathlib import Path

import platformdirs

from emotion.errors import InputError, listing

_SYSTEM_NAMES = {
    "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found", "Thumbs.db", "desktop.ini",
}  # fmt: skip


def absolute_path(name: str | Path) -> Path:
    """The absolute path, with `~` as the home folder. `Path.expanduser` would raise on a name such as `~draft`."""
    return Path(os.path.expanduser(name)).absolute()  # noqa: PTH111


def cache_folder(chosen: str | Path | None) -> Path:
    """The folder for downloads and encodings: by default, the user's cache folder."""
    return platformdirs.user_cache_path("emotion") if chosen is None else absolute_path(chosen)


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return with_suffixes(all_files_under(folder), suffixes)


def with_suffixes(files: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    """The files with these suffixes, in any letter case."""
    return [file for file in files if file.suffix.lower() in suffixes]


def left_out(files: Iterable[Path], used: Iterable[Path]) -> list[str]:
    """A note that counts the files which were not used, by suffix, if there are any."""
    counts = Counter(file.suffix.lower() or "with no suffix" for file in sorted(set(files) - set(used)))
    kinds = listing([f"{count:,} {suffix}" for suffix, count in counts.most_common()], 6)
    return [f"Files left out because of their suffix: {kinds}."] if counts else []


def all_files_under(folder: Path) -> list[Path]:
    """The files at any depth, sorted, without hidden files and the system's own.

    Links are followed, but no folder is read twice and none that holds `folder` is read at all.
    """
    found = []
    waiting, seen = deque([folder]), set(Path(os.path.realpath(folder)).parents)
    while waiting:
        current = waiting.popleft()
        if (real := Path(os.path.realpath(current))) in seen:
            continue
        seen.add(real)
        for entry in _entries(current):
            path = current / entry.name
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            elif entry.is_symlink() and path.is_dir():
                # Last, so that a folder that can be reached both ways keeps its own name.
                waiting.append(path)
            else:
                found.append(path)
    return sorted(found, key=lambda path: path.parts)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be read ({error.strerror}).") from None
    return [entry for entry in entries if not entry.name.startswith(".") and entry.name not in _SYSTEM_NAMES]
