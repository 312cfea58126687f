"""The rows of each visible sheet of an Excel workbook, as the text that it shows."""

import datetime
import functools
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from emotion.data.tables.readings import Reading, require_rows, require_size
from emotion.errors import InputError


def worksheets(path: Path, content: bytes) -> list[Reading]:
    import openpyxl

    with _workbook_errors(path), zipfile.ZipFile(io.BytesIO(content)) as archive:
        require_size(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            require_rows(path, archive.read(name).count(b"</row>"))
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
    # Excel takes a typed 1:06 for hours and minutes. As in a CSV file, it stands for minutes and seconds.
    if isinstance(value, datetime.time) and not value.second and re.fullmatch("hh?:mm(;@)?", cell.number_format, re.I):
        return f"{value:%H:%M}"
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
