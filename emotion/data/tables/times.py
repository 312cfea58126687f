"""Reads the times in a table, and their unit in its heading."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from emotion.data.spelling import uniform
from emotion.data.tables.table import Place

#: How many of each unit make a second. Units with `None` are recognised only to be refused.
UNITS: dict[str, int | None] = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("mmss", "minsec", "hmmss", "hhmmss", "hhmmssms", "ssms", "ssmsec"), 1),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisec", "millisecond", "milliseconds"), 1000),
    **dict.fromkeys(("min", "mins", "minute", "minutes", "hours", "us", "μs", "microseconds", "ns")),
    **dict.fromkeys(("sample", "samples", "frame", "frames")),
}
_BEFORE_UNIT = re.compile(r"^[tx][ _]?min|(start|begin(ning)?|set|end|stop|dur(ation)?|length|time)(in)?")
_TIME = re.compile(r"(?:(\d+) days?,? ?)?(?:(?:(?:(\d+):)?(\d+):)?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d\d?)?) ?s?)?")
_GROUPED = re.compile(r"\d{1,3}([., '])\d{3}(?!\1)[.,]\d+|\d{1,3} \d{3}")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def unit(heading: str) -> str:
    """The one of `UNITS` in which a heading ends, or else that it holds: `startms`, `End (mm:ss)`, `frame_start`."""
    spaced = uniform(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200]))
    words = re.findall(r"[^\W\d_]+", _BEFORE_UNIT.sub(" ", spaced))
    endings = ["".join(words[index:]) for index in range(len(words))]
    return next((name for name in endings + words if name in UNITS), "")


def decimal_marks(times: Iterable[str]) -> set[str]:
    """The marks that these times show to be decimal: 1,5 does so for the comma, and 1,500 does not."""
    clear = (_ungrouped(time) for time in times if time and not _AMBIGUOUS.fullmatch(time))
    return {mark for time in clear for mark in ".," if mark in time}


def is_ambiguous(number: str, marks: set[str]) -> bool:
    """Whether a number such as 1,234 may be thousands, given the table's `decimal_marks`."""
    return (found := _AMBIGUOUS.fullmatch(number)) is not None and (marks or {"."}) != {found[1]}


def seconds(time: str, marks: set[str], per_second: int = 1) -> float:
    """Read 62.5, 62,5, 1:02.5 or 0 days, given the table's `decimal_marks`. A `ValueError` says what is wrong."""
    if not 0 < len(time) <= 40 or not (match := _TIME.fullmatch(_ungrouped(time))):
        raise ValueError("is not a time such as 62.5 or 1:02.5")
    # In milliseconds, 1.500 is as likely to be thousands as 1,500 is.
    if per_second > 1 and (re.search(r"[:sd]", time) or (_AMBIGUOUS.fullmatch(time) and not marks)):
        raise ValueError("is not a plain number of milliseconds, such as 1500")
    if is_ambiguous(time, marks):
        raise ValueError("could be a fraction or thousands (write all times with a decimal point, as in 1234.5)")
    days, hours, minutes, rest = match.groups("0")
    return (60 * (60 * (24 * int(days) + int(hours)) + int(minutes)) + float(rest.replace(",", "."))) / per_second


def first_times(cells: Iterable[tuple[Place, str]]) -> dict[Place, float]:
    """A column's first 200 cells as seconds, or nothing unless most of them are times."""
    first, times = list(islice(cells, 200)), {}
    for place, cell in first:
        with suppress(ValueError):
            times[place] = seconds(cell.replace(",", "."), {"."})
    return times if 2 * len(times) > len(first) else {}


def _ungrouped(time: str) -> str:
    """1,234.5 as 1234.5, and 1.234,5 as 1234,5."""
    return time.replace(grouped[1] or " ", "") if (grouped := _GROUPED.fullmatch(time)) else time
