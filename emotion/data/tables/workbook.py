"""The rows of each visible sheet of an Excel workbook, as the text that it shows."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from emotion.data.tables.table import Sheet, require_within_limits
from emotion.errors import InputError

#: Stands for a formula that a script wrote and no spreadsheet has calculated. It would pass for an empty cell.
UNCALCULATED = "#formula not calculated"
_NO_RESULT = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(<v ?/>|<v></v>|</c>)')


def worksheets(path: Path, content: bytes) -> dict[str, Sheet]:
    import openpyxl

    sheets: dict[str, Sheet] = {}
    # openpyxl warns about styles that it skips, and has no error class of its own for a damaged file.
    try:
        with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(io.BytesIO(content)) as archive:
            require_within_limits(path, size=sum(member.file_size for member in archive.infolist()))
            require_within_limits(path, lines=max(archive.read(name).count(b"</row>") for name in archive.namelist()))
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            uncalculated = any(_NO_RESULT.search(archive.read(name)) for name in archive.namelist())
            formulas = openpyxl.load_workbook(io.BytesIO(content), read_only=True) if uncalculated else None
            for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
                for number, cells in enumerate(_rows(sheet, formulas and formulas[sheet.title]), 1):
                    require_within_limits(path, lines=number)
                    if any(cells):
                        sheets.setdefault(sheet.title, {})[number] = cells
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is not an .xlsx workbook, or is damaged. Save it as .xlsx or CSV.") from error
    return sheets


def _rows(values: Any, formulas: Any) -> Iterator[list[str]]:
    """openpyxl reads either a sheet's values or its formulas."""
    values.reset_dimensions()  # Some programs record a wrong size, at which openpyxl would stop.
    if formulas is None:
        yield from ([*map(_as_shown, row)] for row in values.iter_rows())
        return
    formulas.reset_dimensions()
    for row, typed in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        yield [
            UNCALCULATED if (own.data_type, cell.data_type, cell.value) == ("f", "n", None) else _as_shown(cell)
            for cell, own in zip(row, typed, strict=True)
        ]


def _as_shown(cell: Any) -> str:
    value = cell.value
    # Excel takes a typed 1:06 for hours and minutes. As in a CSV file, it stands for minutes and seconds.
    if isinstance(value, datetime.time) and not value.second and re.fullmatch("hh?:mm(;@)?", cell.number_format, re.I):
        return f"{value:%H:%M}"
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value).strip()
