"""Several corpora as one: `'data=[emodb,ravdess]'`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from emotion.data.labels import select_labels
from emotion.data.manifest import Manifest
from emotion.data.ratings import NAME_THEM, is_rated, with_ratings
from emotion.data.sources import SOURCES, corpus_settings, read_source
from emotion.data.sources.locations import located
from emotion.data.spelling import names_in, uniform
from emotion.data.tables.ratings import rating_headings
from emotion.errors import InputError, listing, require


@SOURCES.register("several")
def several(
    cache_dir: Path,
    sequences: bool = False,
    for_ratings: bool = False,
    usual_ratings: tuple[str, ...] = (),
    path: str | None = None,
    corpora: dict[str, Any] | None = None,
    columns: dict[str, Any] | None = None,
) -> Manifest:
    if not (corpora and isinstance(corpora, dict)):
        raise InputError("List the corpora, as in 'data=[emodb,ravdess]'.")
    columns = columns or {}
    require(
        isinstance(columns, dict) and columns.keys() <= {"ratings"},
        "A list of corpora takes only data.columns.ratings. Name one corpus's other columns as in "
        "data.corpora.NAME.columns.label=mood.",
    )
    wanted = columns.get("ratings")
    parts: dict[str, Manifest] = {}
    for name, config in corpora.items():
        source = corpus_settings(config)
        if path is not None and source.get("path") is None and source.get("kind") != "demo":
            source["path"] = str(_subfolder(path, name))
        require(
            not source.get("shared_speakers"),
            f"The corpus {name} sets shared_speakers, which in a list is a setting of the whole. Name the corpora that "
            f"share speakers, as in 'data.shared_speakers=[lab,phone]' data.corpora.{name}.shared_speakers=false.",
        )
        if wanted and "columns" in source and isinstance(own := source["columns"] or {}, dict):
            source["columns"] = own | {"ratings": own.get("ratings") or wanted}
        try:
            part = read_source(source, cache_dir, sequences, for_ratings, usual_ratings)
            require(part.ratings or not for_ratings, f"target=ratings needs ratings, and it gives none. {NAME_THEM}")
            if wanted and for_ratings:
                part = with_ratings(part, [*rating_headings(wanted)])
            keep, drop, merge = map(source.get, ("keep", "drop", "merge"))
            if (keep, drop, merge) != (None, None, None):
                part = select_labels(part, keep, drop, merge, names_in(source.get("distinct"), "distinct"))
        except InputError as error:
            raise InputError(f"In the corpus {name}, whose settings start with data.corpora.{name}: {error}") from error
        if unused := [] if "kind" in config else sorted(config.keys() - {"data"}):
            part = replace(part, notes=(*part.notes, f"Its config sets {listing(unused)}, which a list does not use."))
        parts[name] = part
    return _joined(parts, for_ratings)


def _subfolder(path: str, name: str) -> Path:
    folder = located(path, "Give the folder that holds the corpora as data.path=FOLDER.")
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    found = [entry for entry in entries if uniform(entry.name) == uniform(name)]
    require(
        found,
        f"With a list of corpora, data.path is a folder with a subfolder of each name, but {folder} has no '{name}'. "
        f"If it lies elsewhere, add data.corpora.{name}.path=PATH.",
    )
    return min(found, key=lambda entry: entry.name != name)


def _joined(parts: dict[str, Manifest], for_ratings: bool) -> Manifest:
    """One manifest, with the ratings that all the parts have."""
    first = next(iter(parts.values()))
    shared = [
        name for name in first.ratings if all(uniform(name) in map(uniform, part.ratings) for part in parts.values())
    ]
    own = "; ".join(f"{name} has {listing(part.ratings)}" for name, part in parts.items())
    require(shared or not for_ratings, f"The corpora have no rating in common: {own}.")
    unlabelled = [name for name, part in parts.items() if not part.labels]
    if 0 < len(unlabelled) < len(parts) and not for_ratings:
        raise InputError(f"Some corpora have labels, but not {listing(unlabelled)}. {parts[unlabelled[0]].advice}")
    parts = {name: with_ratings(part, shared) for name, part in parts.items()}
    notes = [f"{name}: {note}" for name, part in parts.items() for note in part.notes]
    if for_ratings and len(parts) > 1:
        notes += [_scales(parts, place, rating) for place, rating in enumerate(shared)]
    return Manifest(
        "+".join(parts),
        tuple(replace(each, corpus=each.corpus or name) for name, part in parts.items() for each in part.utterances),
        speaker_folds=first.speaker_folds if len(parts) == 1 else (),
        synthetic=any(part.synthetic for part in parts.values()),
        unlabelled=tuple(each for part in parts.values() for each in part.unlabelled),
        notes=tuple(notes),
        ratings=tuple(shared),
        recordings_as_speakers=any(part.recordings_as_speakers for part in parts.values()),
    )


def _scales(parts: dict[str, Manifest], place: int, rating: str) -> str:
    values = {name: [each.ratings[place] for each in part.utterances if is_rated(each)] for name, part in parts.items()}
    spans = [f"{min(own):.3g} to {max(own):.3g} in {name}" for name, own in values.items() if own]
    return f"The corpora must rate {rating} on one scale, since none is rescaled. It spans {listing(spans)}."
