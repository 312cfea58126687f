"""EmoTale, acted speech in Danish and English."""

import math
from pathlib import Path
from typing import Any, Literal

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.ratings import chosen_ratings, mean_ratings
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.sources.metadata import metadata, sex_extras, split_by_votes
from emotion.errors import refusing

ORIGIN = "EmoTale is at github.com/snehadas/EmoTale."
EMOTIONS = {"a": "anger", "b": "boredom", "h": "happiness", "n": "neutral", "s": "sadness"}
RATERS = ("a1", "a2", "a3")
RATINGS = {"arousal": "a", "valence": "v", "dominance": "d"}


@SOURCES.register("emotale")
def emotale(
    cache_dir: Path,
    for_ratings: bool = False,
    path: str | None = None,
    labels: Literal["intended", "voted"] = "intended",
    columns: dict[str, Any] | None = None,
) -> Manifest:
    folder, voted = corpus_folder(path, "EmoTale", ORIGIN), labels == "voted"
    # A speaker has one number in both languages.
    pattern = rf"(dk|en)_(?P<speaker>\d{{3}})_(?P<emotion>{'|'.join(EMOTIONS)})_(\d+)"
    found = named_like(pattern, audio_files(folder), "EmoTale", "DK_001_A_1.wav")
    headings = ["file", *(f"{rater}_{ending}" for rater in RATERS for ending in (*RATINGS.values(), "cat"))]
    rows = metadata(folder, "annotations.csv", headings, needed=for_ratings or voted or any((columns or {}).values()))
    annotations = {Path(row["file"]).stem: row for row in rows}
    speakers = metadata(folder, "speaker_info.csv", ["speaker", "gender"])
    sexes = {row["speaker"].zfill(3): row["gender"] for row in speakers}

    utterances = []
    for file, name in found:
        row = annotations.get(file.stem.lower(), {})
        with refusing(f"The row of {file.name} in annotations.csv", ValueError, KeyError):
            each = tuple(tuple(_rating(row.get(f"{rater}_{end}")) for end in RATINGS.values()) for rater in RATERS)
            votes = tuple(EMOTIONS[vote] for rater in RATERS if voted and (vote := row.get(f"{rater}_cat")))
        utterances.append(
            Utterance(
                file,
                EMOTIONS[name["emotion"]],
                name["speaker"],
                ratings=mean_ratings(each) if rows else (),
                votes=votes,
                each_rating=each if rows else (),
                extras=sex_extras(sexes.get(name["speaker"])),
            )
        )
    manifest = chosen_ratings(Manifest("emotale", tuple(utterances), ratings=tuple(RATINGS) if rows else ()), columns)
    return split_by_votes(manifest) if voted and not for_ratings else manifest


def _rating(cell: str | None) -> float:
    return float(cell.replace(",", ".")) if cell else math.nan
