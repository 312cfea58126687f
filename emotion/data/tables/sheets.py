"""Finds the header of a CSV file or an Excel workbook, and yields the rows under it as text."""

import csv
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from emotion.data.tables.headings import which_is_which
from emotion.data.tables.readings import Reading, require_rows, require_size
from emotion.data.tables.text import separations
from emotion.data.tables.workbook import worksheets
from emotion.errors import InputError

HEADER_WITHIN = 50

#: A row's number as a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]


def rows_from_header(path: Path, fit: Callable[[list[str]], int], wanted: str, encoding: str | None) -> Iterator[Row]:
    """The header and the rows under it that are not blank. The header is the row to which `fit` gives most points.

    A workbook's rows end where its header does: a cell beyond that is a note, not the sign of a stray separator.
    """
    try:
        require_size(path, path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    is_workbook = content.startswith(b"PK\3\4")
    readings = worksheets(path, content) if is_workbook else separations(path, content, encoding)

    best, table, width = 0, None, None
    fullest: list[str] = []
    for reading in readings:
        with suppress(csv.Error):
            for index, (_, cells) in enumerate(itertools.islice(_numbered(reading, path), HEADER_WITHIN)):
                fullest = max(fullest, list(filter(None, cells)), key=len)
                if (points := fit(cells)) > best:
                    best, table = points, itertools.islice(_numbered(reading, path), index, None)
                    width = len(cells) if is_workbook else None
    if table is None:
        advice = which_is_which(fullest, "path", "label", "speaker") if fullest else "It is empty."
        raise InputError(f"{path} has no header with the column '{wanted}'. {advice}")
    row = 0
    try:
        for row, cells in table:
            if any(cells := cells[:width]):
                yield row, cells
    except csv.Error as error:
        raise InputError(f"{path} has a quotation mark after row {row} that is never closed.") from error


def _numbered(reading: Reading, path: Path) -> Iterator[Row]:
    for number, row in enumerate(reading(), 1):
        if any(cells := [cell.strip() for cell in row]):
            require_rows(path, number)
            yield number, cells
