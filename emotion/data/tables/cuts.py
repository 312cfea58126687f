"""Reads a table's cuts as they were meant, or not at all."""

import re

from emotion.data.tables.table import Place, Table
from emotion.data.tables.times import UNITS, decimal_marks, seconds, unit
from emotion.errors import listing, require

RANGE = re.compile(r"[\[(]? ?(\d[\d:.,]{0,20} ?s?) ?(?:-+>?|[–—→~]|to|, |; ?) ?(\d[\d:.,]{0,20} ?s?) ?[])]?")
WHOLE_FILES = "or use whole files with data.columns.start=false."


def read_cuts(table: Table) -> tuple[dict[Place, float], dict[Place, float]]:
    """The starts and the ends. A cell that is empty, or is pandas' NaT, gives none."""
    times: dict[str, dict[Place, float]] = {"start": {}, "end": {}, "duration": {}}
    cells = {role: {at: cell for at, cell in table.cells(role).items() if cell != "nat"} for role in times}
    if "end" not in table.roles and any(map(RANGE.fullmatch, cells["start"].values())):
        ranges = {at: found for at, cell in cells["start"].items() if (found := RANGE.fullmatch(cell))}
        for at in sorted(cells["start"].keys() - ranges.keys()):
            table.fault(at, "The cut is not a range such as 0:01-0:03", cells["start"][at])
        cells["start"], cells["end"] = ({at: found[side].strip() for at, found in ranges.items()} for side in (1, 2))
        table.roles["end"] = table.roles["start"]
    cells["duration"] = {at: cell for at, cell in cells["duration"].items() if at not in cells["end"]}
    if not (cells["start"] and cells["duration"]):
        table.roles.pop("duration", None)
    units = {role: unit(table.roles[role]) for role in times if role in table.roles and cells[role]}
    scales, headings = [UNITS[name] for name in units.values()], listing([table.roles[role] for role in units])
    require(
        "start" not in units or table.roles.keys() & {"end", "duration"},
        f"{table.file} has the start column '{headings}', but no end or duration. Name one, as in "
        f"data.columns.end=NAME or data.columns.duration=NAME, {WHOLE_FILES}",
    )
    require(all(scales), f"In {table.file}, convert the times in {headings} to seconds or milliseconds, {WHOLE_FILES}")
    is_clear = all(units.values()) or 1000 not in scales
    require(is_clear, f"In {table.file}, only some of {headings} say their unit. Add (ms) or (s) to each.")

    marks = decimal_marks(cell for role in units for cell in cells[role].values())
    for role, name in units.items():
        for place, cell in cells[role].items():
            try:
                times[role][place] = seconds(cell, marks, UNITS[name] or 1)
            except ValueError as error:
                table.fault(place, f"The {role} {error}", cell)
    starts, ends, durations = times.values()
    ends |= {place: round(starts.get(place, 0) + duration, 9) for place, duration in durations.items()}
    for place, end in ends.items():
        if end <= starts.get(place, 0):
            table.fault(place, "The end is not after the start")
    return starts, ends
