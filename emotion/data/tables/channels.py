"""Reads a table's `channel` column, where it says unambiguously which channel holds each utterance."""

import re
from itertools import islice
from pathlib import Path

from emotion.data.tables.listed_paths import has_audio
from emotion.data.tables.table import Place, Table
from emotion.errors import listing, require

_SIDES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1, "both": None, "mono": None, "stereo": None}
_SURE_PAIRS = [{"left", "right"}, {"l", "r"}, {"ch0", "ch1"}, {"ch1", "ch2"}]
_PAIRS = [{"a", "b"}, {"0", "1"}, {"1", "2"}]
_SAYS_CHANNEL = re.compile(r"(?i)side|track|[ck]anal")
_NUMBER = re.compile(r"(?:ch|channel)?[ _]?(\d{1,3})(?:\.0+)?")


def read_channels(table: Table, files: dict[Place, Path], first: int | None) -> dict[Place, int | None]:
    """Channels counted from 0. Without a 0 or `first`, a number may count from 1, or say how many there are."""
    cells = {place: cell for place, cell in table.cells("channel").items() if place in files}
    numbers = {cell: int(found[1]) for cell in set(cells.values()) if (found := _NUMBER.fullmatch(cell))}
    require(first is None or numbers, f"data.first_channel is set, but {table.file} has no numbered channels.")
    first = 0 if first is None and 0 in numbers.values() else first
    meanings = _SIDES | {
        cell: number - first for cell, number in numbers.items() if first is not None and number >= first
    }
    if meanings.keys() >= set(cells.values()):
        return {place: meanings[cell] for place, cell in cells.items()}
    # The column may mean something else, such as phone or web. That does no harm if there is no channel to choose.
    heading, listed = table.roles.pop("channel"), {(files[place], cell) for place, cell in cells.items()}
    require(
        len(listed) == len(dict(listed)) and not any(has_audio(file, channel=1) for file, _ in listed),
        f"In {table.file}, the column '{heading}' holds {listing(sorted(set(cells.values())))}, "
        "which does not say which channel to use. Write left and right, say how its numbers count with "
        "data.first_channel=0 or data.first_channel=1, or mix all channels with data.columns.channel=false.",
    )
    return {}


def require_no_channels(table: Table, files: dict[Place, Path]) -> None:
    """Refuse an ignored column of two values that name channels, or that take turns among a stereo file's cuts."""
    for heading in table.ignored().values():
        listed = {(files[at], cell) for at, cell in islice(table.column(heading), 200) if at in files}
        values, take_turns = {cell for _, cell in listed}, "start" in table.roles and len(listed) > len(dict(listed))
        if values in _SURE_PAIRS or (values in _PAIRS and (take_turns or _SAYS_CHANNEL.search(heading))):
            require(
                not all(has_audio(file, channel=1) for file in dict(listed)),
                f"In {table.file}, '{heading}' seems to say which channel to use. Add "
                f"'data.columns.channel={heading}', or mix all channels with data.columns.channel=false.",
            )
