"""Finds the header of a CSV file or an Excel workbook, and yields the rows under it as text."""

import csv
import datetime
import io
import itertools
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

from emotion.data.labels import listing
from emotion.errors import InputError, require

MOST_ROWS = 1_000_000
MOST_MEGABYTES = 100
HEADER_WITHIN = 50

#: A row's number as a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]


def rows_from_header(path: Path, fit: Callable[[list[str]], int], wanted: str, encoding: str | None) -> Iterator[Row]:
    """The header and the rows under it that are not blank.

    The header is the row near the top to which `fit` gives the most points, under any separator or on any sheet.
    """
    try:
        _require_size(path, path.stat().st_size)
        readings = _worksheets(path) if zipfile.is_zipfile(path) else _separations(path, encoding)
        best, table, first_rows = 0, iter(()), []
        for reading in readings:
            rows = _numbered(reading, path)
            top = list(itertools.islice(rows, HEADER_WITHIN))
            first_rows += [cells for _, cells in top[:1]]
            for index, (_, cells) in enumerate(top):
                if (points := fit(cells)) > best:
                    best, table = points, itertools.chain(top[index:], rows)
        require(first_rows, f"{path} is empty.")
        seen = listing([cell[:40] for cell in max(first_rows, key=len)])
        require(best, f"{path} has no header with {wanted}. Its first row holds: {seen}")
        yield from table
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV table, or has a quotation mark that is never closed.") from error


def _require_size(path: Path, size: int) -> None:
    require(size <= MOST_MEGABYTES * 10**6, f"{path} holds more than the limit of {MOST_MEGABYTES} MB for a table.")


def _require_rows(path: Path, count: int) -> None:
    if count > MOST_ROWS + 1:
        raise InputError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")


def _numbered(rows: Iterable[list[str]], path: Path) -> Iterator[Row]:
    for number, row in enumerate(rows, 1):
        if any(cells := [cell.strip() for cell in row]):
            _require_rows(path, number)
            yield number, cells


def _separations(path: Path, encoding: str | None) -> Iterator[Iterable[list[str]]]:
    content = path.read_bytes()
    encodings = ["utf_8", "utf_16", "cp1252"] if encoding is None else [str(encoding)]
    match = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1e9, preemptive_behaviour=False)
    text = match.best()
    require(
        text is not None and "\0" not in str(text),
        f"{path} is neither an .xlsx workbook nor text in {listing(encodings)}. "
        "Save it as CSV UTF-8 or .xlsx, or name its encoding, as in data.encoding=cp1251.",
    )
    _require_rows(path, max(map(str(text).count, "\r\n")))
    utf8 = str(text).encode()
    for separator in ",;\t|":
        lines = io.TextIOWrapper(io.BytesIO(utf8), "utf-8-sig", newline="")
        yield csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _worksheets(path: Path) -> Iterator[Iterable[list[str]]]:
    import openpyxl

    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()
        for row in sheet.iter_rows():
            yield [_as_shown(cell) for cell in row]

    with zipfile.ZipFile(path) as archive:
        _require_size(path, sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    yield from (rows(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible")


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
