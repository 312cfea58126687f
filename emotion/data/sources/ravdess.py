"""The speech of the Ryerson Audio-Visual Database of Emotional Speech and Song (Livingstone and Russo 2018)."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.download import Archive
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.sources.metadata import odd_are_male, sex_extras

ARCHIVE = Archive(
    "ravdess",
    "https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
    "md5:bc696df654c87fed845eb13823edef8a",
)
EMOTIONS = ("neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise")
#: The test actors of the EmoBox benchmark.
FOLDS = (
    ("01", "11", "20", "21"),
    ("04", "10", "12", "14"),
    ("08", "09", "19", "23"),
    ("03", "05", "07", "24"),
    ("02", "15", "16", "18"),
    ("06", "13", "17", "22"),
)
SEXES = odd_are_male(24)


@SOURCES.register("ravdess")
def ravdess(cache_dir: Path, path: str | None = None) -> Manifest:
    folder = ARCHIVE.unpacked(cache_dir) if path is None else corpus_folder(path, "RAVDESS")
    # 03-01 is audio-only speech. The videos repeat its takes, and song is another task.
    pattern = r"03-01-0(?P<emotion>[1-8])-(\d\d-\d\d-\d\d)-(?P<actor>\d\d)"
    found = named_like(pattern, audio_files(folder), "RAVDESS", "03-01-06-01-02-01-12.wav")
    utterances = (
        Utterance(file, EMOTIONS[int(name["emotion"]) - 1], name["actor"], extras=sex_extras(SEXES.get(name["actor"])))
        for file, name in found
    )
    return Manifest("ravdess", tuple(utterances), FOLDS)
