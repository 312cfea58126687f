"""The Surrey Audio-Visual Expressed Emotion database (Haq and Jackson)."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.sources.metadata import sex_extras

ORIGIN = "SAVEE is available from the University of Surrey, on registration."
EMOTIONS = {
    "a": "anger",
    "d": "disgust",
    "f": "fear",
    "h": "happiness",
    "n": "neutral",
    "sa": "sadness",
    "su": "surprise",
}


@SOURCES.register("savee")
def savee(cache_dir: Path, path: str | None = None) -> Manifest:
    files = audio_files(corpus_folder(path, "SAVEE", ORIGIN))
    pattern = rf"(?P<speaker>dc|je|jk|kl)[/_](?P<emotion>{'|'.join(EMOTIONS)})(\d\d)"
    found = named_like(pattern, files, "SAVEE", "DC/sa01.wav or DC_sa01.wav")
    utterances = (
        Utterance(file, EMOTIONS[name["emotion"]], name["speaker"], extras=sex_extras("male")) for file, name in found
    )
    return Manifest("savee", tuple(utterances))
