"""WaSeP (Wendt and Scheich 2002). It has no published layout, so it is read as any folder is."""

from pathlib import Path

from emotion.data.manifest import Manifest
from emotion.data.sources import SOURCES
from emotion.data.sources.folder import folder
from emotion.data.sources.locations import corpus_folder

ORIGIN = "WaSeP is available from the Leibniz Institute for Neurobiology. Arrange it as <speaker>/<label>/ or <label>/."


@SOURCES.register("wasep")
def wasep(cache_dir: Path, path: str | None = None, layout: str | None = None) -> Manifest:
    return folder(cache_dir, path=str(corpus_folder(path, "WaSeP", ORIGIN)), layout=layout, name="wasep")
