"""Imports the Python files that the environment variable EMOTION_PLUGINS lists."""

import importlib.util
import os
import sys
import traceback
from pathlib import Path

from emotion.errors import InputError, require

VARIABLE = "EMOTION_PLUGINS"


def import_plugins() -> None:
    """Import each listed file as a module named after it, unless it has been imported already."""
    for entry in filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)):
        path = Path(entry).expanduser().resolve()
        require(path.is_file(), f"{VARIABLE} lists {path}, but there is no such file.")
        require(path.suffix == ".py", f"{VARIABLE} lists {path}, which is not a .py file.")
        if not any(
            _is_file(getattr(sys.modules.get(name), "__file__", None), path) for name in (path.stem, "__main__")
        ):
            _import(path)


def _is_file(origin: str | None, path: Path) -> bool:
    return origin is not None and Path(origin).resolve() == path


def _import(path: Path) -> None:
    name = path.stem
    require("." not in name, f"{VARIABLE} lists {path}, but a module's name cannot hold a dot. Rename the file.")
    taken = name in sys.modules
    if not taken and (other := importlib.util.find_spec(name)):
        # A folder without __init__.py has no origin, and Python too prefers the file to it.
        taken = other.origin is not None and not _is_file(other.origin, path)
    require(not taken, f"{VARIABLE} lists {path}, but another module is named '{name}'. Rename the file.")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"The plug-in {path} failed{where}: {type(error).__name__}: {error}") from error
