"""Finds the column that plays each role in a table, by its usual headings or by the one that the user names."""

from collections.abc import Iterator
from pathlib import Path

from emotion.data.tables.headings import COLUMNS, OFFSETS, key
from emotion.data.tables.sheets import Row, rows_from_header
from emotion.errors import listing, require

#: `data.columns`: for a role, its heading, None for the usual ones, or False to ignore its column.
Choices = dict[str, str | bool | None]


def find_columns(file: Path, columns: Choices, encoding: str | None) -> tuple[list[str], dict[str, int], Iterator[Row]]:
    """The header, the place of each role's column in it, and the rows under it."""
    require(
        isinstance(columns, dict) and columns.keys() <= COLUMNS.keys() and columns.get("path") is not False,
        f"data.columns names the columns {', '.join(COLUMNS)}, as in data.columns.label=mood, not {columns!r}.",
    )
    given = {role: str(name) for role, name in columns.items() if name is not None and name is not False}
    taken = set(map(key, given.values()))
    headings = {
        role: [key(given[role])] if role in given else [name for name in usual if name not in taken]
        for role, usual in COLUMNS.items()
        if columns.get(role) is not False
    }

    def find(cells: list[str]) -> dict[str, int]:
        keys = {key(cell): index for index, cell in enumerate(cells)}
        return {role: keys[name] for role, names in headings.items() for name in reversed(names) if name in keys}

    def fit(cells: list[str]) -> int:
        return len(found) if "path" in (found := find(cells)) else 0

    rows = rows_from_header(file, fit, given.get("path", "path"), encoding)
    _, header = next(rows)
    places = find(header)
    for role, name in given.items():
        require(role in places, f"{file} has no column '{name}'. Its columns are: {listing(header, 30)}.")
    for index in places.values():
        twice = [key(cell) for cell in header].count(key(header[index])) > 1
        require(not twice, f"{file} has two columns named '{header[index]}'. Rename one.")
    # An offset ends what an onset began. Without one, it is how far into the file the cut begins.
    if "start" not in places and "end" not in given:
        offsets = [index for index, heading in enumerate(header) if key(heading) in OFFSETS]
        if offsets and places.get("end") == offsets[0]:
            del places["end"]
        if offsets and "start" in headings:
            places["start"] = offsets[0]
    return header, places, rows
