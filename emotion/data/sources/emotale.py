"""EmoTale, acted speech in Danish and English."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like

ORIGIN = "EmoTale is at github.com/snehadas/EmoTale."
EMOTIONS = {"a": "anger", "b": "boredom", "h": "happiness", "n": "neutral", "s": "sadness"}


@SOURCES.register("emotale")
def emotale(cache_dir: Path, path: str | None = None) -> Manifest:
    files = audio_files(corpus_folder(path, "EmoTale", ORIGIN))
    # A speaker has one number in both languages.
    pattern = rf"(dk|en)_(?P<speaker>\d{{3}})_(?P<emotion>{'|'.join(EMOTIONS)})_(\d+)"
    found = named_like(pattern, files, "EmoTale", "DK_001_A_1.wav")
    utterances = (Utterance(file, EMOTIONS[name["emotion"]], name["speaker"]) for file, name in found)
    return Manifest("emotale", tuple(utterances))
