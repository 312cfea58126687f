"""Reads the times in a table."""

import re
from collections.abc import Collection

_TIME = re.compile(r"(?:(\d+) days? )?(?:(?:(\d+):)?(\d+):)?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d\d?)?) ?s?")
_GROUPED = re.compile(r"\d{1,3}([., '])\d{3}(?!\1)[.,]\d+|\d{1,3} \d{3}")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def decimal_marks(times: Collection[str]) -> set[str]:
    """The marks that these times show to be decimal: 1,5 does so for the comma, and 1,500 does not."""
    clear = (_ungrouped(time) for time in times if time and not _AMBIGUOUS.fullmatch(time))
    return {mark for time in clear for mark in ".," if mark in time}


def seconds(time: str, marks: set[str]) -> float:
    """Read 62.5, 62,5, 1:02.5 or 0:01:02.5, given the table's `decimal_marks`. A `ValueError` says what is wrong."""
    if len(time) > 40 or not (match := _TIME.fullmatch(_ungrouped(time))):
        raise ValueError("is not a time such as 62.5 or 1:02.5")
    if (ambiguous := _AMBIGUOUS.fullmatch(time)) and (marks or {"."}) != {ambiguous[1]}:
        raise ValueError("could be a fraction or thousands (write all times with a decimal point, as in 1234.5)")
    days, hours, minutes, rest = match.groups("0")
    return 60 * (60 * (24 * int(days) + int(hours)) + int(minutes)) + float(rest.replace(",", "."))


def milliseconds(time: str, marks: set[str]) -> float:
    """Read a plain number of milliseconds, in which 1.500 is as likely to be thousands as 1,500 is."""
    if re.search(r"[:sd]", time) or (_AMBIGUOUS.fullmatch(time) and not marks):
        raise ValueError("is not a plain number of milliseconds, such as 1500")
    return seconds(time, marks)


def _ungrouped(time: str) -> str:
    """1,234.5 as 1234.5, and 1.234,5 as 1234,5."""
    grouped = _GROUPED.fullmatch(time)
    return time.replace(grouped[1] or " ", "") if grouped else time
