"""Speech Under Simulated and Actual Stress (LDC99S78), labelled by speaking condition."""

import re
from collections.abc import Sequence
from pathlib import Path

from emotion.audio import audio_files
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import corpus_folder, named_like
from emotion.data.spelling import names_in
from emotion.errors import require

ORIGIN = "SUSAS is sold by the Linguistic Data Consortium as LDC99S78."
EMOTIONS = {"angry": "anger"}


@SOURCES.register("susas")
def susas(
    cache_dir: Path, path: str | None = None, conditions: Sequence[str] = ("angry", "clear", "cond70", "loud", "soft")
) -> Manifest:
    wanted = names_in(conditions, "conditions")
    require(wanted, "data.conditions must name at least one condition.")
    files = audio_files(corpus_folder(path, "SUSAS", ORIGIN))
    pattern = rf"(?P<speaker>[^/]+)/(?P<condition>{'|'.join(map(re.escape, wanted))})/([^/]+)"
    found = named_like(pattern, files, "SUSAS", f"<speaker>/{wanted[0]}/freeze1.sph")
    present = {name["condition"] for _, name in found}
    for condition in wanted:
        require(condition in present, f"data.path has no folders '{condition}'. Choose others with data.conditions.")
    utterances = (
        Utterance(file, EMOTIONS.get(name["condition"], name["condition"]), name["speaker"]) for file, name in found
    )
    return Manifest("susas", tuple(utterances))
