"""Reads a table's columns of numeric ratings."""

import math
import re
from typing import Any

from emotion.data.tables.table import Place, Table
from emotion.data.tables.times import decimal_marks, is_ambiguous
from emotion.errors import require

_NUMBER = re.compile(r"[-+]?(\d{1,15}([.,]\d*)?|[.,]\d+)(e(-\d{1,3}|\+?0?\d))?")
_GAPS = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "–", "—", "."}
#: What statistics programs write for no value. It counts as such if it is so many times larger than any other rating.
_GAP_CODES, _FAR = {99.0, 999.0, 9999.0}, 5


def rating_headings(setting: Any) -> dict[str, list[str]]:
    """From `data.columns.ratings`, each rating's name and its columns, one for each rater."""
    usage = (
        "data.columns.ratings takes headings, as in [arousal,valence], or as many columns for each rating as there "
        f"are raters, as in {{arousal:[a1,a2],valence:[v1,v2]}}, not {setting!r}."
    )

    def names(value: Any) -> list[str]:
        listed = value if isinstance(value, list | tuple) else [value]
        require(listed and all(type(name) in (str, int, float) and name != "" for name in listed), usage)
        return [str(name) for name in listed]

    if not setting:
        return {}
    if not isinstance(setting, dict):
        return {name: [name] for name in names(setting)}
    headings = {str(name): names(columns) for name, columns in setting.items()}
    require(len({len(columns) for columns in headings.values()}) == 1, usage)
    return headings


def read_ratings(table: Table) -> dict[Place, tuple[tuple[float, ...], ...]]:
    """Each row's [raters, ratings], with NaN for a gap."""
    if not table.ratings:
        return {}
    cells = {
        heading: {at: cell.replace("−", "-") for at, cell in table.column(heading) if cell not in _GAPS}
        for headings in table.ratings.values()
        for heading in headings
    }
    marks = decimal_marks({cell.lstrip("+-") for column in cells.values() for cell in column.values()})
    numbers = {heading: _numbers(table, heading, column, marks) for heading, column in cells.items()}
    raters = [[numbers[heading] for heading in own] for own in zip(*table.ratings.values(), strict=True)]
    return {at: tuple(tuple(column.get(at, math.nan) for column in own) for own in raters) for at in table.rows}


def _numbers(table: Table, heading: str, cells: dict[Place, str], marks: set[str]) -> dict[Place, float]:
    values = {cell: float(cell.replace(",", ".")) for cell in set(cells.values()) if _NUMBER.fullmatch(cell)}
    largest = max((abs(value) for value in values.values() if abs(value) not in _GAP_CODES), default=0) or math.inf

    def problem(cell: str) -> str | None:
        if cell not in values:
            return "is not a number such as 3.5 (leave the cell empty where there is none)"
        if is_ambiguous(cell.lstrip("+-"), marks):
            return "could be a fraction or thousands (write all ratings with a decimal point, as in 1.234)"
        if abs(values[cell]) > _FAR * largest:
            return "seems to be a code for a missing value (leave the cell empty)"
        return None

    problems = {cell: found for cell in set(cells.values()) if (found := problem(cell))}
    for at, cell in cells.items():
        if cell in problems:
            table.fault(at, f"The rating in '{heading}' {problems[cell]}", cell)
    return {at: values[cell] for at, cell in cells.items() if cell in values}
