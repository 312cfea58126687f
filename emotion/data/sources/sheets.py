"""Finds the header of a CSV file or an Excel workbook, and yields the rows under it as text."""

import csv
import datetime
import functools
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import charset_normalizer

from emotion.data.labels import listing
from emotion.errors import InputError, require

MOST_ROWS = 1_000_000
MOST_MEGABYTES = 100
LONGEST_LINE = 200_000
HEADER_WITHIN = 50
#: What spreadsheets save as "CSV UTF-8", "Unicode Text" and, in Western Europe and the Americas, "CSV".
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

#: A row's number as a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]
#: One way to read a file from its top: with one separator, or from one worksheet.
Reading = Callable[[], Iterator[list[str]]]


def rows_from_header(path: Path, fit: Callable[[list[str]], int], wanted: str, encoding: str | None) -> Iterator[Row]:
    """The header and the rows under it that are not blank. The header is the row to which `fit` gives most points.

    A workbook's rows end where its header does: a cell beyond that is a note, not the sign of a stray separator.
    """
    try:
        _require_size(path, path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    is_workbook = content.startswith(b"PK\3\4")
    readings = _worksheets(path, content) if is_workbook else _separations(path, content, encoding)

    best, table, width = 0, None, None
    first_row: list[str] = []
    for reading in readings:
        with suppress(csv.Error):
            for index, (_, cells) in enumerate(itertools.islice(_numbered(reading, path), HEADER_WITHIN)):
                if index == 0:
                    first_row = max(first_row, cells, key=len)
                if (points := fit(cells)) > best:
                    best, table = points, itertools.islice(_numbered(reading, path), index, None)
                    width = len(cells) if is_workbook else None
    if table is None:
        seen = f"Its first row holds: {listing([cell[:40] for cell in first_row])}" if first_row else "It is empty"
        raise InputError(f"{path} has no header with {wanted}. {seen}.")
    row = 0
    try:
        for row, cells in table:
            if any(cells := cells[:width]):
                yield row, cells
    except csv.Error as error:
        raise InputError(f"{path} has a quotation mark after row {row} that is never closed.") from error


def _require_size(path: Path, size: int) -> None:
    require(size <= MOST_MEGABYTES * 10**6, f"{path} holds more than the limit of {MOST_MEGABYTES} MB for a table.")


def _require_rows(path: Path, count: int) -> None:
    if count > MOST_ROWS + 1:
        raise InputError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")


def _numbered(reading: Reading, path: Path) -> Iterator[Row]:
    for number, row in enumerate(reading(), 1):
        if any(cells := [cell.strip() for cell in row]):
            _require_rows(path, number)
            yield number, cells


def _separations(path: Path, content: bytes, encoding: str | None) -> list[Reading]:
    _require_rows(path, max(content.count(b"\n"), content.count(b"\r")))
    lines = _text(path, content, encoding).encode().splitlines(keepends=True)
    longest = max(map(len, lines), default=0)
    require(longest <= LONGEST_LINE, f"{path} has a line longer than the limit of {LONGEST_LINE:,} bytes.")

    def rows(separator: str) -> Iterator[list[str]]:
        # A quotation that is left open swallows this last line along with the others, which gives it away.
        ended = itertools.chain(map(bytes.decode, lines), ["\0"])
        for row in csv.reader(ended, delimiter=separator, skipinitialspace=True):
            if row == ["\0"]:
                return
            if row and row[-1].endswith("\0"):
                raise csv.Error
            yield row

    return [functools.partial(rows, separator) for separator in ",;\t|"]


def _text(path: Path, content: bytes, encoding: str | None) -> str:
    advice = "Save it as CSV UTF-8 or .xlsx, or name its encoding, as in data.encoding=cp1251."
    if encoding is None:
        fits = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1e9, enable_fallback=False)
        fit = min(fits, key=lambda fit: ENCODINGS.index(fit.encoding), default=None)
        # Nearly any bytes pass for cp1252, but other scripts then show as runs of accented letters.
        if fit is None or (fit.encoding == "cp1252" and re.search(r"[^\0-\x7f]{4}", str(fit))):
            raise InputError(f"{path} is neither an .xlsx workbook nor text in a usual encoding. {advice}")
        text = str(fit)
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read as {encoding}. {advice}") from error
    require("\0" not in text, f"{path} holds NUL bytes, so it is not a text table. {advice}")
    return text.removeprefix("\ufeff")


def _worksheets(path: Path, content: bytes) -> list[Reading]:
    import openpyxl

    with _workbook_errors(path), zipfile.ZipFile(io.BytesIO(content)) as archive:
        _require_size(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            _require_rows(path, archive.read(name).count(b"</row>"))
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)

    def rows(sheet: Any) -> Iterator[list[str]]:
        # Some programs record a wrong size, at which openpyxl would stop.
        sheet.reset_dimensions()
        cells = sheet.iter_rows()
        while True:
            with _workbook_errors(path):
                row = next(cells, None)
            if row is None:
                return
            yield [_as_shown(cell) for cell in row]

    return [functools.partial(rows, sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


@contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    """openpyxl warns about styles that it skips, and has no error class of its own for a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is not an .xlsx workbook, or is damaged. Save it as .xlsx or CSV.") from error


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
