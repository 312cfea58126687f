"""BanglaSER, acted speech in Bangla (Das et al. 2022)."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.sources.metadata import odd_are_male, sex_extras

ORIGIN = "BanglaSER is at doi.org/10.17632/t9h6p943xy.5."
EMOTIONS = {"01": "happiness", "02": "sadness", "03": "anger", "04": "surprise", "05": "neutral"}
SEXES = odd_are_male(34)


@SOURCES.register("banglaser")
def banglaser(cache_dir: Path, path: str | None = None) -> Manifest:
    files = audio_files(corpus_folder(path, "BanglaSER", ORIGIN))
    # Mode, type, emotion, intensity, sentence, take and actor. Three files have the mode 01 for 03.
    pattern = rf"0[13]-01-(?P<emotion>{'|'.join(EMOTIONS)})-(\d\d)-(\d\d)-(\d\d)-(?P<actor>\d\d)"
    found = named_like(pattern, files, "BanglaSER", "03-01-05-01-03-03-34.wav")
    utterances = (
        Utterance(file, EMOTIONS[name["emotion"]], name["actor"], extras=sex_extras(SEXES.get(name["actor"])))
        for file, name in found
    )
    return Manifest("banglaser", tuple(utterances))
