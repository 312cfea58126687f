"""The tables that come with a corpus: its speakers' sex, and its raters' judgements."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from emotion.data.manifest import Manifest
from emotion.data.spelling import uniform
from emotion.data.tables.text import decoded, separated
from emotion.errors import listing, refusing, require
from emotion.folders import files_under

_SEXES = {"f": "female", "female": "female", "m": "male", "male": "male"}


def metadata(folder: Path, name: str, headings: Sequence[str], needed: bool = False) -> list[dict[str, str]]:
    """The rows, in lower case, of the table of this name that has these headings. No rows if it is absent.

    It lies under the folder or, since `data.path` may name the folder of the audio alone, in the one above.
    """
    suffix = Path(name).suffix
    under = (file for file in files_under(folder, {suffix}) if file.name.lower() == Path(name).name.lower())
    for file in filter(Path.is_file, [*sorted(under, key=lambda file: len(file.parts)), folder.parent / name]):
        with refusing(str(file), OSError):
            text = decoded(file, file.read_bytes(), None)
        sheet = separated(file, text, lambda row: (len(row), 0))
        header, *rows = [[*map(uniform, row)] for row in sheet.values()] or [[]]
        if set(headings) <= set(header):
            return [dict.fromkeys(headings, "") | dict(zip(header, row, strict=False)) for row in rows]
    require(not needed, f"This needs the corpus's {name}, with the columns {listing(headings)}, under {folder}.")
    return []


def sex_extras(sex: str | None) -> dict[str, str]:
    """An utterance's `extras`, which are empty unless the sex is known."""
    return {"sex": _SEXES[sex]} if sex in _SEXES else {}


def odd_are_male(actors: int) -> dict[str, str]:
    """Each actor's sex, by their number of two digits, for a corpus that documents this rule."""
    return {f"{actor:02}": "male" if actor % 2 else "female" for actor in range(1, actors + 1)}


def split_by_votes(manifest: Manifest) -> Manifest:
    """The manifest for `data.labels=voted`, in which an utterance without votes is unlabelled. It is renamed."""
    return replace(
        manifest,
        name=f"{manifest.name}-voted",
        utterances=tuple(each for each in manifest.utterances if each.votes),
        unlabelled=tuple(replace(each, label=None) for each in manifest.utterances if not each.votes),
    )
