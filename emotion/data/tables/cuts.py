"""Makes sure that a table's cuts are read as they were meant, or not at all."""

import itertools
import re
from collections import defaultdict
from pathlib import Path

from emotion.data.tables import headings
from emotion.errors import listing, require

_FRACTION_OR_CLOCK = re.compile(r"\d+[.,:]\d[-–\d.,: ]*[a-z]*")


def time_units(file: Path, named: dict[str, str], records: list[dict[str, str]]) -> dict[str, int]:
    """The time columns that make the cuts, each with its units in a second. `named` has each role's heading."""
    used = [role for role in ("start", "end") if any(record.get(role) for record in records)]
    if "start" in used:
        require(
            named.keys() & {"end", "duration"},
            f"{file} has the start column '{named['start']}', but no end or duration. Name one, as in "
            "data.columns.end=NAME or data.columns.duration=NAME, or use whole files with data.columns.start=false.",
        )
        if any(record.get("duration") and not record.get("end") for record in records):
            used.append("duration")
    units = {role: headings.unit(named[role]) for role in used}
    for role, unit in units.items():
        require(
            headings.UNITS[unit],
            f"{file} has the column '{named[role]}', but times must be in seconds or milliseconds. "
            f"Convert it, or ignore it with data.columns.{role}=false.",
        )
    per_second = {role: headings.UNITS[unit] or 1 for role, unit in units.items()}
    require(
        all(units.values()) or 1000 not in per_second.values(),
        f"In {file}, only some of {listing([named[role] for role in used])} say their unit. Add (ms) or (s) to each.",
    )
    return per_second


def require_no_unread_cuts(file: Path, paths: list[str], ignored: dict[str, list[str]]) -> None:
    """Refuse a table without starts whose rows of one file differ in ignored columns that look like times."""
    varying = {heading: cells for heading, cells in ignored.items() if _varies_within_a_path(paths, cells)}
    # Whole numbers are times only as two neighbouring columns, of which the second is always the larger.
    whole = {
        heading: [float(cell) for cell in cells if cell]
        for heading, cells in varying.items()
        if all(cell.isdecimal() for cell in cells if cell)
    }
    spans = {
        heading
        for first, second in itertools.pairwise(whole)
        if all(start < end for start, end in zip(whole[first], whole[second], strict=False))
        for heading in (first, second)
    }
    times = [
        heading
        for heading, cells in varying.items()
        if heading in spans or headings.suggests_time(heading) or any(map(_FRACTION_OR_CLOCK.fullmatch, cells))
    ]
    require(
        not times,
        f"{file} lists a file several times without cuts, and these ignored columns look like times: {listing(times)}. "
        "Name them, as in data.columns.start=NAME data.columns.end=NAME, or use whole files with "
        "data.columns.start=false.",
    )


def _varies_within_a_path(paths: list[str], cells: list[str]) -> bool:
    values = defaultdict(set)
    for path, cell in zip(paths, cells, strict=True):
        values[path].add(cell)
    return any(len(distinct) > 1 for distinct in values.values())
