"""The data sources: published corpora, users' folders and tables, and the generated demo."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from emotion.data.labels import relabel
from emotion.data.manifest import Manifest
from emotion.data.ratings import UNUSED, for_ratings_run
from emotion.data.spelling import names_in
from emotion.errors import require
from emotion.folders import cache_folder
from emotion.registry import Registry

SOURCES: Registry[Manifest] = Registry("data source", __name__)
#: The settings that act on what any source has read.
SELECTION = ("keep", "drop", "merge", "distinct", "shared_speakers")


def load_manifest(
    settings: Mapping[str, Any],
    cache_dir: Path | None = None,
    sequences: bool = False,
    ratings: bool = False,
    usual_ratings: tuple[str, ...] = (),
) -> Manifest:
    """The utterances that a `data` config describes, with absolute paths and uniform labels and speakers.

    With `sequences`, a folder gives its `.npy` files rather than its recordings, where it has both. With `ratings`,
    every utterance has all of the manifest's ratings and no label. A table whose ratings are not named gives those of
    `usual_ratings` that it has.
    """
    manifest = read_source(settings, cache_folder(cache_dir), sequences, ratings, usual_ratings)
    selection = {name: settings.get(name) for name in SELECTION}
    parts = map(corpus_settings, settings["corpora"].values() if settings["kind"] == "several" else ())
    selection["distinct"] = [name for own in (settings, *parts) for name in names_in(own.get("distinct"), "distinct")]
    manifest = relabel(manifest, **selection, as_classes=not ratings)
    if ratings:
        return for_ratings_run(manifest)
    if (settings.get("columns") or {}).get("ratings"):
        return replace(manifest, notes=(*manifest.notes, UNUSED))
    return manifest


def read_source(
    settings: Mapping[str, Any],
    cache_dir: Path,
    sequences: bool,
    for_ratings: bool,
    usual_ratings: tuple[str, ...] = (),
) -> Manifest:
    """What a source lists, before `SELECTION`. It is given those of the last three arguments that it takes."""
    source = {name: value for name, value in settings.items() if name not in SELECTION}
    if isinstance(source.get("path"), int | Path):
        # YAML reads a folder named 2024 as a number.
        source["path"] = str(source["path"])
    kind = source.get("kind")
    takes = inspect.signature(SOURCES.factory(kind)).parameters if isinstance(kind, str) else ()
    context = {"sequences": sequences, "for_ratings": for_ratings, "usual_ratings": usual_ratings}
    return SOURCES.build(source, cache_dir=cache_dir, **{name: context[name] for name in context if name in takes})


def corpus_settings(config: Any) -> dict[str, Any]:
    """The settings of one corpus of a list. A config with `@package _global_` holds them under `data`."""
    require(isinstance(config, Mapping), f"data.corpora holds a config for each corpus, not {config!r}.")
    return dict(config if "kind" in config else config.get("data", config))
