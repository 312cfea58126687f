"""Makes a folder in the cache once, however many runs ask for it."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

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
