"""Reads the times in a table."""

import re
from collections.abc import Collection

_TIME = re.compile(r"(?:(\d+) days? )?(?:(?:(\d+):)?(\d+):)?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d\d?)?) ?s?", re.I)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def decimal_marks(times: Collection[str]) -> set[str]:
    """The marks that these times show to be decimal: 1,5 does so for the comma, and 1,500 does not."""
    return {mark for time in times for mark in ".," if mark in time and not _THOUSANDS.fullmatch(time)}


def seconds(time: str, marks: set[str]) -> float:
    """Read 62.5, 62,5, 1:02.5 or 0:01:02.5, given the table's `decimal_marks`. A `ValueError` says what is wrong."""
    if not (match := _TIME.fullmatch(time)) or len(time) > 40:
        raise ValueError("is not a time such as 62.5 or 1:02.5")
    if (grouped := _THOUSANDS.fullmatch(time)) and (marks or {"."}) != {grouped[1]}:
        raise ValueError("could be a fraction or thousands: write all times with a decimal point, as in 1234.5")
    parts = (float(part.replace(",", ".")) for part in match.groups("0"))
    return sum(part * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
