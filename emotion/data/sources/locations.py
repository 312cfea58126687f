"""Finds a corpus's files under `data.path`."""

import re
from collections.abc import Iterable
from pathlib import Path

from emotion.errors import InputError, require
from emotion.folders import absolute_path

_LOSSLESS = {".wav", ".flac", ".sph"}


def located(path: str | None, if_absent: str) -> Path:
    """`data.path` as an absolute path that exists."""
    if not path:
        raise InputError(if_absent)
    location = absolute_path(path)
    require(location.exists(), f"data.path names {location}, which does not exist.")
    return location


def corpus_folder(path: str | None, corpus: str, origin: str = "") -> Path:
    folder = located(path, f"{origin} Give the folder of {corpus} as data.path=FOLDER.".strip())
    require(folder.is_dir(), f"data.path must be the unpacked folder of {corpus}, but {folder} is a file.")
    return folder


def named_like(pattern: str, files: Iterable[Path], corpus: str, example: str) -> list[tuple[Path, re.Match[str]]]:
    """The files whose path, in lower case and without its suffix, ends in the pattern.

    Files that agree in all of the pattern's groups are one take. Of these the lossless, least nested one is used.
    """
    ending = re.compile(f"/{pattern}$")
    takes: dict[tuple[str, ...], tuple[Path, re.Match[str]]] = {}
    for file in sorted(files, key=lambda file: (file.suffix.lower() not in _LOSSLESS, len(file.parts))):
        if match := ending.search(file.with_suffix("").as_posix().lower()):
            takes.setdefault(match.groups(), (file, match))
    require_found(takes, corpus, example)
    return [takes[name] for name in sorted(takes)]


def require_found(found: object, corpus: str, example: str) -> None:
    require(
        found,
        f"data.path holds no files of {corpus}, which are named like {example}. "
        "For other recordings use data=folder or data=table.",
    )
