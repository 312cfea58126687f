"""A CSV file or an Excel workbook that lists recordings or `.npy` sequences."""

from collections import defaultdict
from pathlib import Path

from emotion.data.labels import listing, uniform
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.listed_paths import local_files
from emotion.data.sources.locations import located
from emotion.data.sources.sheets import rows_from_header
from emotion.data.sources.split_names import SPLITS
from emotion.data.sources.times import decimal_marks, seconds
from emotion.errors import InputError, require

#: Each column's usual names. Where a table has several, the earliest in this list counts.
COLUMNS = {
    "path": ("path", "file", "file path", "file name"),
    "label": ("label", "emotion"),
    "speaker": ("speaker", "speaker id"),
    "split": ("split",),
    "start": ("start", "start time", "start (s)", "begin"),
    "end": ("end", "end time", "end (s)", "stop"),
}
SPREADSHEET_ERRORS = {"#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!", "#spill!"}

Record = dict[str, str]
#: The rows in which each fault was found.
Faults = defaultdict[str, list[str]]


@SOURCES.register("table")
def table(
    cache_dir: Path,
    path: str | None = None,
    columns: dict[str, str | bool | None] | None = None,
    root: str | None = None,
    encoding: str | None = None,
) -> Manifest:
    file = located(path, "Give the table as data.path=FILE.")
    require(file.is_file(), f"{file} is not a file. For a folder of recordings use data=folder.")
    folder = file.parent if root is None else Path(root).expanduser().absolute()
    require(folder.is_dir(), f"data.root names {folder}, which is not a folder.")

    faults: Faults = defaultdict(list)
    records = _records(file, columns or {}, encoding, faults)
    require(records, f"{file} has a header but no rows.")
    for column in ("path", "label", "speaker", "split"):
        empty = [str(row) for row, record in records.items() if not uniform(record.get(column, ""))]
        if empty and (column == "path" or len(empty) < len(records)):
            faults[f"The {column} is empty"] = empty
    marks = decimal_marks([record.get(column, "") for record in records.values() for column in ("start", "end")])
    files = local_files({record.get("path", "") for record in records.values()}, folder)
    utterances = tuple(_utterance(row, record, files, marks, faults) for row, record in records.items())
    if faults:
        lines = (f"  {fault}: row{'s' * (len(rows) > 1)} {listing(rows)}" for fault, rows in faults.items())
        raise InputError("\n".join([f"{file} has rows to fix:", *lines]))
    return Manifest(file.stem, utterances)


def _key(heading: str) -> str:
    return "".join(filter(str.isalnum, uniform(heading))) or uniform(heading)


def _records(file: Path, columns: dict, encoding: str | None, faults: Faults) -> dict[int, Record]:
    """Each row's cells by their column's role."""
    require(
        isinstance(columns, dict) and columns.keys() <= COLUMNS.keys() and columns.get("path") is not False,
        f"data.columns names the columns {', '.join(COLUMNS)}, as in data.columns.label=mood, not {columns!r}.",
    )
    given = {role: str(name) for role, name in columns.items() if name is not None and name is not False}
    taken = set(map(_key, given.values()))
    headings = {
        role: [_key(given[role])] if role in given else [key for key in map(_key, usual) if key not in taken]
        for role, usual in COLUMNS.items()
        if columns.get(role) is not False
    }

    def find(cells: list[str]) -> dict[str, int]:
        keys = [_key(cell[:200]) for cell in cells]
        return {role: keys.index(key) for role, names in headings.items() for key in reversed(names) if key in keys}

    def fit(cells: list[str]) -> int:
        return len(found) if "path" in (found := find(cells)) else 0

    wanted = f"the column '{given.get('path', 'path')}' (data.columns.path=NAME names another)"
    rows = rows_from_header(file, fit, wanted, encoding)
    _, header = next(rows)
    places = find(header)
    for role, name in given.items():
        require(role in places, f"{file} has no column '{name}'. Its columns are: {listing(header, 30)}.")
    for index in places.values():
        twice = [_key(cell) for cell in header].count(_key(header[index])) > 1
        require(not twice, f"{file} has two columns named '{header[index]}'. Rename one.")

    records = {}
    for row, cells in rows:
        if any(cells[len(header) :]):
            faults["There are more cells than headings (quote text that holds the separator)"].append(str(row))
        elif cells != header:
            records[row] = {role: cells[index] for role, index in places.items() if index < len(cells)}
    return records


def _utterance(row: int, record: Record, files: dict[str, Path], marks: set[str], faults: Faults) -> Utterance:
    def time(column: str) -> float | None:
        try:
            return seconds(uniform(record[column]), marks) if record.get(column) else None
        except ValueError as error:
            faults[f"The {column} {error}"].append(f"{row} ({record[column][:40]})")
            return None

    start, end = time("start"), time("end")
    if end is not None and end <= (start or 0):
        faults["The end is not after the start"].append(str(row))
    split = uniform(record.get("split", ""))
    if split and split not in SPLITS:
        faults["The split is not train, validation or test"].append(f"{row} ({split[:40]})")
    label, speaker = (uniform(record.get(column, "")) or None for column in ("label", "speaker"))
    if label in SPREADSHEET_ERRORS or speaker in SPREADSHEET_ERRORS:
        faults["A formula's error stands for the label or the speaker"].append(str(row))
    return Utterance(files[record.get("path", "")], label, speaker, SPLITS.get(split), start, end, row)
