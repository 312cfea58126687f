"""The Crowd-sourced Emotional Multimodal Actors Dataset (Cao et al. 2014)."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like

ORIGIN = "CREMA-D is at github.com/CheyneyComputerScience/CREMA-D. Clone it with Git LFS: the zip holds no audio."
EMOTIONS = {"ang": "anger", "dis": "disgust", "fea": "fear", "hap": "happiness", "neu": "neutral", "sad": "sadness"}
WITHOUT_AUDIO = ("1076", "mti", "sad")


@SOURCES.register("cremad")
def cremad(cache_dir: Path, path: str | None = None) -> Manifest:
    files = audio_files(corpus_folder(path, "CREMA-D", ORIGIN))
    # Older copies have one level X for XX.
    pattern = rf"(?P<actor>\d{{4}})_([a-z]{{3}})_(?P<emotion>{'|'.join(EMOTIONS)})_(lo|md|hi|x)x?"
    utterances = (
        Utterance(file, EMOTIONS[name["emotion"]], name["actor"])
        for file, name in named_like(pattern, files, "CREMA-D", "1087_IWL_ANG_XX.wav")
        if name.groups()[:3] != WITHOUT_AUDIO
    )
    return Manifest("cremad", tuple(utterances))
