"""The Toronto Emotional Speech Set (Dupuis and Pichora-Fuller)."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.sources.metadata import sex_extras

ORIGIN = "TESS is at doi.org/10.5683/SP2/E8H2MF, for non-commercial use."
EMOTIONS = {
    "angry": "anger",
    "disgust": "disgust",
    "fear": "fear",
    "happy": "happiness",
    "neutral": "neutral",
    "ps": "surprise",
    "sad": "sadness",
}


@SOURCES.register("tess")
def tess(cache_dir: Path, path: str | None = None) -> Manifest:
    files = audio_files(corpus_folder(path, "TESS", ORIGIN))
    # One copy has OA for OAF.
    pattern = rf"(?P<speaker>[oy]a)f?_([a-z]+)_(?P<emotion>{'|'.join(EMOTIONS)})"
    found = named_like(pattern, files, "TESS", "OAF_lid_fear.wav")
    utterances = (
        Utterance(file, EMOTIONS[name["emotion"]], f"{name['speaker']}f", extras=sex_extras("female"))
        for file, name in found
    )
    return Manifest("tess", tuple(utterances))
