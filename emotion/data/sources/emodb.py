"""The Berlin Database of Emotional Speech (Burkhardt et al. 2005)."""

from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.download import Archive
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.sources.metadata import sex_extras

ARCHIVE = Archive("emodb", "https://zenodo.org/records/7447302/files/emodb.zip", "md5:9d21362dbc5676ef3ab4745d83ced0db")
CLASSIC_SIZE = 535
SEXES = dict.fromkeys(("08", "09", "13", "14", "16"), "female") | dict.fromkeys(("03", "10", "11", "12", "15"), "male")
#: The initials of the German names.
EMOTIONS = {
    "w": "anger",
    "l": "boredom",
    "e": "disgust",
    "a": "fear",
    "f": "happiness",
    "n": "neutral",
    "t": "sadness",
}


@SOURCES.register("emodb")
def emodb(cache_dir: Path, path: str | None = None) -> Manifest:
    folder = ARCHIVE.unpacked(cache_dir) if path is None else corpus_folder(path, "EmoDB")
    # Laryngograph signals have the same names as the speech.
    speech = [file for file in audio_files(folder) if "laryngo" not in str(file.relative_to(folder)).lower()]
    found = named_like(r"(?P<speaker>\d\d)([ab]\d\d)(?P<emotion>[wleafnt])([a-z])", speech, "EmoDB", "03a01Fa.wav")
    utterances = tuple(
        Utterance(file, EMOTIONS[name["emotion"]], name["speaker"], extras=sex_extras(SEXES.get(name["speaker"])))
        for file, name in found
    )
    # No name marks the takes that version 2.0 adds, and scores with them do not compare with published ones.
    return Manifest("emodb" if len(utterances) <= CLASSIC_SIZE else "emodb-2.0", utterances)
