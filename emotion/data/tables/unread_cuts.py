"""Finds cuts in the columns that a table's reader ignores, so that whole files never stand in for them."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise, product
from pathlib import Path

from emotion.data.tables.cuts import RANGE, WHOLE_FILES
from emotion.data.tables.listed_paths import has_audio
from emotion.data.tables.table import Place, Table
from emotion.data.tables.times import first_times
from emotion.errors import require

_SAYS_CUT = re.compile(r"(?i)(start|begin|onset|from).* \| .*(end|stop|offset|to)|(time|ms|^t\d) \| .*(time|ms|t\d)$")
_SAYS_OTHER = re.compile(r"(?i)arous|valen|domin|agree|confid|score|prob|rate|pitch|formant|freq|hz|^f\d|\bage\b")
_SAYS_LENGTH = re.compile(r"(?i)dur|len(?!ce)|^sec(ond)?s?$")
_SAYS_RANGE = re.compile(r"(?i)time|seg|span|interval|cut")
#: Seconds by which a typed end may pass the end of its file.
SLACK = 0.1
#: Whole numbers may be milliseconds or samples. Samples at a lower rate still lie inside their file at a higher one.
_PER_SECOND = (1000, 16000, 48000)


def require_whole_files(table: Table, files: dict[Place, Path]) -> None:
    """Refuse a table without starts if its other columns hold cuts."""
    for headings, settings, spans, named_so in _possible_cuts(table):
        cuts = sorted({(files[at], *span) for at, span in spans.items() if at in files})
        whole = all(start.is_integer() and end.is_integer() for _, start, end in cuts)
        scaled = ([(file, start / per, end / per) for file, start, end in cuts] for per in _PER_SECOND if whole)
        require(
            not (_are_cuts(cuts, named_so) or any(_are_cuts(each, named_so) for each in scaled)),
            f"In {table.file}, {headings} of cuts. Add {settings} (once they hold seconds, or milliseconds with (ms) "
            f"in the headings), {WHOLE_FILES}",
        )


def _possible_cuts(table: Table) -> Iterator[tuple[str, str, dict[Place, tuple[float, float]], bool]]:
    """Ignored columns that may hold cuts: in words, as settings, their first spans, and whether they are so named."""
    others = [name for name in [*table.ignored().values(), table.roles.get("end", "")] if not _SAYS_OTHER.search(name)]
    times = {name: own for name in others if (own := first_times(table.column(name)))}
    points = [name for name in times if not _SAYS_LENGTH.search(name)]
    for first, second in [*pairwise(points), *product(points, [name for name in times if name not in points][:3])]:
        role = "end" if second in points else "duration"
        yield (
            f"'{first}' and '{second}' seem to be the starts and {role}s",
            f"'data.columns.start={first}' 'data.columns.{role}={second}'",
            {at: (start, times[second].get(at, 0.0) + start * (role != "end")) for at, start in times[first].items()},
            role == "end" and bool(_SAYS_CUT.search(f"{first} | {second}")),
        )
    for name in others:
        cells = dict(islice(table.column(name), 200))
        ranges = {at: found for at, cell in cells.items() if (found := RANGE.fullmatch(cell))}
        starts, ends = (first_times((at, found[side].strip()) for at, found in ranges.items()) for side in (1, 2))
        if 2 * len(ranges) > len(cells):
            yield (
                f"'{name}' seems to hold the starts and ends",
                f"'data.columns.start={name}'",
                {at: (start, ends.get(at, 0.0)) for at, start in starts.items()},
                bool(_SAYS_RANGE.search(name)) or any(":" in found[0] for found in ranges.values()),
            )


def _are_cuts(cuts: list[tuple[Path, float, float]], named_so: bool) -> bool:
    """Spans that last long enough, and are so named, or follow one another in a file, or vary and lie inside files."""
    ordered = sum(start + 0.2 < end for _, start, end in cuts) > 0.8 * len(cuts)
    follow = any(end <= start for (file, _, end), (same, start, _) in pairwise(cuts) if file == same)
    vary = len({(start, end) for _, start, end in cuts}) >= min(8, len(cuts))
    vary = vary and any(start > SLACK for _, start, _ in cuts)
    return ordered and (named_so or follow or (vary and all(has_audio(file, end - SLACK) for file, _, end in cuts)))
