"""Finds the header of each sheet of a file, and reads the rows under it. A text file is one sheet, with no name."""

import re
from itertools import dropwhile, islice
from pathlib import Path

from emotion.data.spelling import uniform
from emotion.data.tables.columns import Choices, key, known_keys, which_is_which
from emotion.data.tables.json_lines import is_json, json_objects
from emotion.data.tables.table import HEADER_WITHIN, Sheet, Table, require_within_limits
from emotion.data.tables.text import decoded, separated
from emotion.data.tables.workbook import worksheets
from emotion.errors import InputError, listing, require

#: How files that are not tables begin, after a line with the file's name.
_OTHER_FORMATS = {
    "a Praat TextGrid": r".*\n.*ooTextFile",
    "an ELAN file (EAF) or export": r"(?s:.*)<ANNOTATION_DOCUMENT|.*\n[^\t\n]+\t\t\d[\d.:]+\t\d",
    "an Audacity label track": r".*\n[\d.,]+\t[\d.,]+\s",
    "a Label Studio export": r'(?s).*"annotations": ?\[',
    "part of a Kaldi data folder": r"(.*\.scp|segments|text|utt2\w+|spk2\w+)\n|.*\n[\w-]+ \S+(\.wav|( [\d.]+){2})\s",
}


def read_table(file: Path, choices: Choices, names: list[str], encoding: str | None) -> Table:
    """The sheets with these `names`, as one table. A sheet's header is the row with most known headings."""

    def fit(cells: list[str]) -> tuple[int, int]:
        return (count, 0) if (count := len(known_keys(cells, choices))) else (0, sum(map(bool, cells)))

    try:
        require_within_limits(file, size=file.stat().st_size)
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read ({error.strerror}).") from error
    if content.startswith(b"PK\3\4"):
        text, sheets = "", worksheets(file, content)
    else:
        text = decoded(file, content, encoding)
        sheets = {"": json_objects(file, text) if is_json(file, text) else separated(file, text, fit)}
    require(any(sheets.values()), f"{file} is empty.")

    headers = {name: max(islice(sheet.values(), HEADER_WITHIN), key=fit) for name, sheet in sheets.items()}
    known = {name: keys for name, header in headers.items() if (keys := known_keys(header, choices))}
    for name, beginning in () if known else _OTHER_FORMATS.items():
        advice = "Convert it to a table with a row for each utterance: path, label, speaker, start, end."
        require(not re.match(beginning, f"{file.name}\n{text[:2000]}"), f"{file} is {name}, not a table. {advice}")
    require(known, f"{file} has no header with a column of paths. {which_is_which(max(headers.values(), key=fit))}")

    table = Table(file, list(sheets))
    for name in _chosen(file, known, names):
        twice = {heading for heading in set(known[name]) if known[name].count(heading) > 1}
        require(not twice, f"{file} has two columns named '{listing(twice)}'. Rename one.")
        _add_rows(table, name, sheets[name], headers[name])
    require(table.rows or table.faults, f"{file} has a header but no rows.")
    return table


def _chosen(file: Path, known: dict[str, list[str]], names: list[str]) -> list[str]:
    # A sheet of notes may have a cell that says "File". It is no table beside a sheet with more known headings.
    tables = [name for name, keys in known.items() if len(keys) > 1] or list(known)
    chosen = [name for name in known if uniform(name) in names] or (tables if names in ([], ["all"]) else [])
    require(
        names == ["all"] or len(chosen) == max(len(names), 1),
        f"These sheets of {file} hold a table: {listing(tables, 30) or 'none, since it is text'}. "
        "Choose with data.sheet=NAME or 'data.sheet=[NAME,NAME]', or join them with data.sheet=all.",
    )
    alike = all(set(known[name]) == set(known[chosen[0]]) for name in chosen)
    require(alike, f"The sheets {listing(chosen, 30)} of {file} cannot be joined until they have the same headings.")
    return chosen


def _add_rows(table: Table, name: str, sheet: Sheet, header: list[str]) -> None:
    typed = (heading or f"column {index}" for index, heading in enumerate(header, 1))
    headings = [table.headings.setdefault(key(heading), heading) for heading in typed]
    for number, cells in dropwhile(lambda row: row[1] is not header, sheet.items()):
        # In a workbook, a cell beyond the header is a note in the margin.
        if not name and any(cells[len(header) :]):
            table.fault((name, number), "There are more cells than headings (quote text that holds the separator)")
        elif any(cells[: len(header)]) and cells != header:
            table.rows[name, number] = {heading: cell for heading, cell in zip(headings, cells, strict=False) if cell}
