"""From `data.path` to a corpus's files."""

import re
from collections.abc import Iterable
from pathlib import Path

from emotion.errors import require


def located(path: object, if_absent: str) -> Path:
    """`data.path` as an absolute path that exists. YAML reads a folder named 2024 as a number."""
    require(path not in (None, ""), if_absent)
    require(isinstance(path, str | int | Path), f"data.path must be one path, not {path!r}.")
    location = Path(str(path)).expanduser().absolute()
    require(location.exists(), f"data.path names {location}, which does not exist.")
    return location


def corpus_folder(path: object, corpus: str, origin: str = "") -> Path:
    folder = located(path, f"{corpus} cannot be downloaded for you. {origin} Then give its folder as data.path=FOLDER.")
    require(folder.is_dir(), f"data.path must be the unpacked folder of {corpus}, but {folder} is a file.")
    return folder


def named_like(pattern: str, files: Iterable[Path]) -> list[tuple[Path, re.Match[str]]]:
    """The files whose lower-case stem matches, one for each stem: of a corpus's copies, the least deeply nested."""
    chosen: dict[str, tuple[Path, re.Match[str]]] = {}
    for file in sorted(files, key=lambda file: len(file.parts)):
        if match := re.fullmatch(pattern, file.stem.lower()):
            chosen.setdefault(match[0], (file, match))
    return [chosen[stem] for stem in sorted(chosen)]


def require_found(found: object, folder: Path, corpus: str, example: str) -> None:
    require(
        found,
        f"{folder} holds no files of {corpus}, which are named like {example}. "
        "For other recordings use data=folder or data=table.",
    )
