"""Where utterances come from: published corpora, users' folders and tables, and the generated demo."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emotion.data.labels import relabel
from emotion.data.manifest import Manifest
from emotion.folders import cache_folder
from emotion.registry import Registry

SOURCES: Registry[Manifest] = Registry("data source", __name__)


def load_manifest(
    settings: Mapping[str, Any], cache_dir: Path | None = None, sequences: bool = False, ratings: bool = False
) -> Manifest:
    """The utterances that a `data` config describes, with absolute paths and uniform labels and speakers.

    With `sequences`, a source that takes that argument gives its `.npy` files rather than its recordings.
    """
    source = dict(settings)
    if isinstance(source.get("path"), int | Path):
        # YAML reads a folder named 2024 as a number.
        source["path"] = str(source["path"])
    selection = {name: source.pop(name, None) for name in ("keep", "drop", "merge", "distinct")}
    context: dict[str, Any] = {"cache_dir": cache_folder(cache_dir)}
    if "sequences" in inspect.signature(SOURCES.factory(source.get("kind"))).parameters.keys() - source.keys():
        context["sequences"] = sequences
    return relabel(SOURCES.build(source, **context), **selection)
