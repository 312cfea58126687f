"""Reads a table's cuts as they were meant, or not at all."""

import re
from itertools import pairwise
from pathlib import Path

from emotion.data.tables.listed_paths import has_audio
from emotion.data.tables.table import Place, Table
from emotion.data.tables.times import UNITS, decimal_marks, first_times, seconds, unit
from emotion.errors import listing, require

_SAYS_CUT = re.compile(r"(?i)(start|begin|onset|from).* \| .*(end|stop|offset|to)|(time|ms|^t\d) \| .*(time|ms|t\d)$")
_SAYS_OTHER = re.compile(r"(?i)arous|valen|domin|agree|confid|score|prob|dur|len|^sec")
_WHOLE_FILES = "or use whole files with data.columns.start=false."


def read_cuts(table: Table) -> tuple[dict[Place, float], dict[Place, float]]:
    """The starts and the ends. A cell that is empty, or is pandas' NaT, gives none."""
    times: dict[str, dict[Place, float]] = {"start": {}, "end": {}, "duration": {}}
    cells = {role: {at: cell for at, cell in table.cells(role).items() if cell != "nat"} for role in times}
    cells["duration"] = {at: cell for at, cell in cells["duration"].items() if at not in cells["end"]}
    if not (cells["start"] and cells["duration"]):
        table.roles.pop("duration", None)
    units = {role: unit(table.roles[role]) for role in times if role in table.roles and cells[role]}
    scales, headings = [UNITS[name] for name in units.values()], listing([table.roles[role] for role in units])
    require(
        "start" not in units or table.roles.keys() & {"end", "duration"},
        f"{table.file} has the start column '{headings}', but no end or duration. Name one, as in "
        f"data.columns.end=NAME or data.columns.duration=NAME, {_WHOLE_FILES}",
    )
    require(all(scales), f"In {table.file}, convert the times in {headings} to seconds or milliseconds, {_WHOLE_FILES}")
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


def require_whole_files(table: Table, files: dict[Place, Path]) -> None:
    """Refuse a table without starts if its other columns hold cuts."""
    times = {name: first_times(table.column(name)) for name in [*table.ignored().values(), table.roles.get("end", "")]}
    for first, second in pairwise(name for name in times if times[name] and not _SAYS_OTHER.search(name)):
        cuts = {(files[at], start, times[second].get(at, 0)) for at, start in times[first].items() if at in files}
        require(
            not _are_cuts(sorted(cuts), named_so=bool(_SAYS_CUT.search(f"{first} | {second}"))),
            f"In {table.file}, '{first}' and '{second}' seem to be the starts and ends of cuts. Add "
            f"'data.columns.start={first}' 'data.columns.end={second}', {_WHOLE_FILES}",
        )


def _are_cuts(cuts: list[tuple[Path, float, float]], named_so: bool) -> bool:
    """Spans that last long enough, and are so named, or follow one another in a file, or vary and lie inside files."""
    ordered = sum(start + 0.2 < end for _, start, end in cuts) > 0.8 * len(cuts)
    follow = any(end <= start for (file, _, end), (same, start, _) in pairwise(cuts) if file == same)
    vary = len({(start, end) for _, start, end in cuts}) >= min(8, len(cuts))
    return ordered and (named_so or follow or (vary and all(has_audio(file, end - 0.1) for file, _, end in cuts)))
