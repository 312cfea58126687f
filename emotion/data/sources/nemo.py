"""nEMO, acted speech in Polish (Christop 2024)."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like

ORIGIN = "nEMO is at github.com/amu-cai/nEMO, for non-commercial use."
EMOTIONS = {name: name for name in ("anger", "fear", "happiness", "neutral", "sadness")} | {"surprised": "surprise"}


@SOURCES.register("nemo")
def nemo(cache_dir: Path, path: str | None = None) -> Manifest:
    files = audio_files(corpus_folder(path, "nEMO", ORIGIN))
    pattern = rf"(?P<speaker>[a-z]{{2}}\d)_(?P<emotion>{'|'.join(EMOTIONS)})_(\d+)"
    found = named_like(pattern, files, "nEMO", "EB0_neutral_13.wav")
    return Manifest("nemo", tuple(Utterance(file, EMOTIONS[name["emotion"]], name["speaker"]) for file, name in found))
