"""nEMO, acted speech in Polish (Christop 2024)."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.sources.metadata import metadata, sex_extras

ORIGIN = "nEMO is at github.com/amu-cai/nEMO, for non-commercial use."
EMOTIONS = {name: name for name in ("anger", "fear", "happiness", "neutral", "sadness")} | {"surprised": "surprise"}


@SOURCES.register("nemo")
def nemo(cache_dir: Path, path: str | None = None) -> Manifest:
    folder = corpus_folder(path, "nEMO", ORIGIN)
    pattern = rf"(?P<speaker>[a-z]{{2}}\d)_(?P<emotion>{'|'.join(EMOTIONS)})_(\d+)"
    found = named_like(pattern, audio_files(folder), "nEMO", "EB0_neutral_13.wav")
    sexes = {row["speaker_id"]: row["gender"] for row in metadata(folder, "data.tsv", ["speaker_id", "gender"])}
    utterances = (
        Utterance(file, EMOTIONS[name["emotion"]], name["speaker"], extras=sex_extras(sexes.get(name["speaker"])))
        for file, name in found
    )
    return Manifest("nemo", tuple(utterances))
