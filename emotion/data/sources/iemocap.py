"""The Interactive Emotional Dyadic Motion Capture database (Busso et al. 2008)."""

import math
import re
from pathlib import Path
from typing import Any

from emotion.data.manifest import Manifest, Utterance
from emotion.data.ratings import chosen_ratings
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, require_found
from emotion.data.sources.metadata import sex_extras
from emotion.folders import files_under

ORIGIN = "IEMOCAP is available from the SAIL laboratory of the University of Southern California, on application."
FOUR_CLASSES = {"ang": "anger", "exc": "happiness", "hap": "happiness", "neu": "neutral", "sad": "sadness"}
ALL_CLASSES = FOUR_CLASSES | {
    "dis": "disgust",
    "exc": "excitement",
    "fea": "fear",
    "fru": "frustration",
    "oth": "other",
    "sur": "surprise",
}
#: In the order of the files, which call arousal activation.
RATINGS = ("valence", "arousal", "dominance")
FOLDS = tuple((f"ses0{session}f", f"ses0{session}m") for session in range(1, 6))

#: In Ses01F_impro01_M000 the first letter tells who wore the markers, and the last who speaks.
_TURN = re.compile(
    r"^\[[^]\n]*]\s+(?P<turn>(?P<dialog>(?P<session>Ses\d\d)[FM]_\w+)_(?P<sex>[FM])\d+)\s+(?P<emotion>\w+)"
    r"(?:[ \t]+\[(?P<ratings>\d(?:\.\d+)?(?:, ?\d(?:\.\d+)?){2})])?",
    re.MULTILINE,
)


@SOURCES.register("iemocap")
def iemocap(
    cache_dir: Path,
    for_ratings: bool = False,
    path: str | None = None,
    four_classes: bool = True,
    columns: dict[str, Any] | None = None,
) -> Manifest:
    emotions = FOUR_CLASSES if four_classes else ALL_CLASSES
    texts = files_under(corpus_folder(path, "IEMOCAP", ORIGIN), {".txt"})
    evaluations = [file for file in texts if file.parent.name.lower() == "emoevaluation"]

    turns: dict[str, Utterance] = {}
    for evaluation in sorted(evaluations, key=lambda file: len(file.parts)):
        for line in _TURN.finditer(evaluation.read_text("latin-1")):
            if line["emotion"] in emotions or for_ratings:
                file = evaluation.parents[2] / "sentences" / "wav" / line["dialog"] / f"{line['turn']}.wav"
                speaker = line["session"] + line["sex"]
                ratings = tuple(map(float, line["ratings"].split(","))) if line["ratings"] else (math.nan,) * 3
                label, extras = emotions.get(line["emotion"]), sex_extras(line["sex"].lower())
                turns.setdefault(line["turn"], Utterance(file, label, speaker, ratings=ratings, extras=extras))
    require_found(turns, "IEMOCAP", "Session1/dialog/EmoEvaluation/Ses01F_impro01.txt")
    return chosen_ratings(
        Manifest("iemocap", tuple(turns[turn] for turn in sorted(turns)), FOLDS, ratings=RATINGS), columns
    )
