"""The Crowd-sourced Emotional Multimodal Actors Dataset (Cao et al. 2014)."""

from pathlib import Path
from typing import Literal

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.sources.metadata import metadata, sex_extras, split_by_votes
from emotion.errors import require

ORIGIN = "CREMA-D is at github.com/CheyneyComputerScience/CREMA-D. Clone it with Git LFS: the zip holds no audio."
EMOTIONS = {"ang": "anger", "dis": "disgust", "fea": "fear", "hap": "happiness", "neu": "neutral", "sad": "sadness"}
MOST_VOTES = 1000
WITHOUT_AUDIO = ("1076", "mti", "sad")


@SOURCES.register("cremad")
def cremad(cache_dir: Path, path: str | None = None, labels: Literal["intended", "voted"] = "intended") -> Manifest:
    folder = corpus_folder(path, "CREMA-D", ORIGIN)
    # Older copies have one level X for XX.
    pattern = rf"(?P<actor>\d{{4}})_([a-z]{{3}})_(?P<emotion>{'|'.join(EMOTIONS)})_(lo|md|hi|x)x?"
    found = named_like(pattern, audio_files(folder), "CREMA-D", "1087_IWL_ANG_XX.wav")
    sexes = {row["actorid"]: row["sex"] for row in metadata(folder, "VideoDemographics.csv", ["actorid", "sex"])}
    votes = _voice_votes(folder) if labels == "voted" else {}
    utterances = (
        Utterance(
            file,
            EMOTIONS[name["emotion"]],
            name["actor"],
            votes=votes.get("_".join(name.groups()), ()),
            extras=sex_extras(sexes.get(name["actor"])),
        )
        for file, name in found
        if name.groups()[:3] != WITHOUT_AUDIO
    )
    manifest = Manifest("cremad", tuple(utterances))
    return split_by_votes(manifest) if labels == "voted" else manifest


def _voice_votes(folder: Path) -> dict[str, tuple[str, ...]]:
    """The votes of the listeners who saw no face. Their rows' numbers, in a column without a heading, start with 1."""
    labels = {code[0]: label for code, label in EMOTIONS.items()}
    votes = {}
    for row in metadata(folder, "processedResults/tabulatedVotes.csv", ["", "filename", *labels], needed=True):
        if row[""].startswith("1"):
            counts = {label: row[initial] for initial, label in labels.items()}
            require(
                all(count.isdecimal() and float(count) <= MOST_VOTES for count in counts.values()),
                f"In tabulatedVotes.csv, the row {row['']} does not hold counts of votes.",
            )
            take = row["filename"].replace("_xx", "_x")
            votes[take] = tuple(label for label, count in counts.items() for _ in range(int(count)))
    return votes
