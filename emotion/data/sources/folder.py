"""Recordings or `.npy` sequences whose folders name their labels and speakers."""

import filecmp
from pathlib import Path

from emotion.audio import AUDIO_SUFFIXES
from emotion.data.label_checks import swapped_emotions
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import located
from emotion.data.spelling import uniform
from emotion.data.split_names import splits_named, suggests_split
from emotion.errors import InputError, listing, require
from emotion.folders import all_files_under, left_out, with_suffixes

ARRAY_SUFFIXES = frozenset({".npy"})
ROLES = ("split", "speaker", "label")
IGNORED = "_"
ADVICE = "Lay the folders out as <speaker>/<label>/, or say what their levels mean, as in data.layout=speaker."
OTHER_SUFFIXES = "If any are recordings, rename them or list them in a table."

#: The names on the way from the root to a file, its own last.
Place = tuple[str, ...]


@SOURCES.register("folder")
def folder(
    cache_dir: Path,
    sequences: bool = False,
    path: str | None = None,
    layout: str | None = None,
    name: str | None = None,
) -> Manifest:
    root = located(path, "Give the folder of recordings as data.path=FOLDER.")
    require(root.is_dir(), f"{root} is a file, not a folder. For a table use data=table.")
    wanted, others = (ARRAY_SUFFIXES, AUDIO_SUFFIXES) if sequences else (AUDIO_SUFFIXES, ARRAY_SUFFIXES)
    everything = all_files_under(root)
    # With only the other sort, the audit will name the front end that reads it.
    files = with_suffixes(everything, wanted) or with_suffixes(everything, others)
    notes = [f"{note} {OTHER_SUFFIXES}" for note in left_out(everything, files)]
    require(files, " ".join([f"{root} holds no recordings and no .npy sequences.", *notes]))
    places = _without_nested_copies({file.parts[len(root.parts) :]: file for file in files})
    if copies := len(files) - len(places):
        notes.append(f"Files left out as copies, in a nested folder, of files that are used: {copies:,}.")
    roles = _usual_layout(places, root) if layout is None else _parsed_layout(layout)

    shallow = ["/".join(place) for place in places if len(place) <= len(roles)]
    require(not shallow, f"In {root}, these files are not in folders {'/'.join(roles)}/: {listing(shallow, 5)}.")
    splits = splits_named(place[roles.index("split")] for place in places if "split" in roles)
    utterances = []
    for place, file in places.items():
        named = dict(zip(roles, place, strict=False))
        split = splits.get(named.get("split", ""))
        require(split or "split" not in named, f"{file} is not in a folder named train, validation or test.")
        utterances.append(Utterance(file, named.get("label"), named.get("speaker"), split))
    return Manifest(name or root.resolve().name, tuple(utterances), advice=ADVICE, notes=tuple(notes))


def _without_nested_copies(places: dict[Place, Path]) -> dict[Place, Path]:
    """Leave out `copy/anger/1.wav` where `anger/1.wav` has the same bytes."""

    def is_copy(place: Place, file: Path) -> bool:
        originals = (places[place[depth:]] for depth in range(1, len(place)) if place[depth:] in places)
        return any(file.exists() and other.exists() and filecmp.cmp(file, other, shallow=False) for other in originals)

    return {place: file for place, file in places.items() if not is_copy(place, file)}


def _usual_layout(places: dict[Place, Path], root: Path) -> list[str]:
    """[split/][speaker/]label/, after any folders that merely wrap all the rest."""
    examples = {len(place): "/".join(place) for place in places}
    advice = (
        "Arrange them as <speaker>/<label>/ or <label>/, or say what each level of folders means, "
        f"as in data.layout=label/speaker; {IGNORED} passes over a level, and data.layout=none over all."
    )
    if len(examples) > 1:
        raise InputError(f"The files in {root} lie at different depths: {listing(examples.values(), 3)}. {advice}")
    levels = [{uniform(name) for name in names} for names in zip(*(place[:-1] for place in places), strict=True)]
    roles: list[str] = []
    for names in levels:
        remaining = len(levels) - len(roles)
        if names == splits_named(names).keys() and "split" not in roles:
            roles.append("split")
        elif len(names) > 1 and (suspects := sorted(filter(suggests_split, names))):
            raise InputError(
                f"In {root}, the folders {listing(sorted(names), 6)} may or may not be a split, because of "
                f"{listing(suspects, 3)}. Name them train, validation and test, or say what each level of folders "
                f"means, as in data.layout=speaker/label or data.layout={IGNORED}/label."
            )
        elif remaining <= 2:
            roles.append(ROLES[-remaining])
        else:
            require(len(names) == 1, f"The files in {root} lie too deep: {listing(examples.values())}. {advice}")
            roles.append(IGNORED)
    named = dict(zip(roles, levels, strict=True))
    if "label" in named and (emotions := swapped_emotions(named.get("speaker", ()), named["label"])):
        swapped = "/".join({"speaker": "label", "label": "speaker"}.get(role, role) for role in roles)
        raise InputError(
            f"In {root}, the folders {listing(emotions, 4)} stand where speakers are expected. If they are the labels, "
            f"add data.layout={swapped}, or data.layout={swapped.replace('speaker', IGNORED)} if the folders in them "
            f"are not speakers. If they are speakers, add data.layout={'/'.join(roles)}."
        )
    return roles


def _parsed_layout(layout: str) -> list[str]:
    roles = [] if layout == "none" else layout.strip("/").split("/")
    require(
        all(role == IGNORED or (role in ROLES and roles.count(role) == 1) for role in roles),
        f"data.layout joins {', '.join(ROLES)} and {IGNORED} with slashes, as in label/speaker, not {layout!r}.",
    )
    return roles
