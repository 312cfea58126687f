"""A CSV file or an Excel workbook that lists recordings or `.npy` sequences."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from emotion.data.labels import uniform
from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import located
from emotion.data.split_names import splits_named
from emotion.data.tables.columns import Choices, find_columns
from emotion.data.tables.cuts import require_no_unread_cuts, time_units
from emotion.data.tables.headings import which_is_which
from emotion.data.tables.listed_paths import local_files
from emotion.data.tables.sheets import Row
from emotion.data.tables.times import decimal_marks, milliseconds, seconds
from emotion.errors import InputError, listing, require
from emotion.folders import absolute_path

SPREADSHEET_ERRORS = {"#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!", "#spill!"}
#: How to do without a faulty column.
HOW_TO_IGNORE = {
    "path": "",
    "speaker": " (data.columns.speaker=false ignores the column)",
    "split": " (data.columns.split=false ignores the column)",
}

Record = dict[str, str]
Cut = tuple[float | None, float | None]
#: The rows in which each fault was found.
Faults = defaultdict[str, list[str]]


@SOURCES.register("table")
def table(
    cache_dir: Path,
    path: str | None = None,
    columns: Choices | None = None,
    root: str | None = None,
    encoding: str | None = None,
) -> Manifest:
    file = located(path, "Give the table as data.path=FILE.")
    require(file.is_file(), f"{file} is not a file. For a folder of recordings use data=folder.")
    folder = file.parent if root is None else absolute_path(root)
    require(folder.is_dir(), f"data.root names {folder}, which is not a folder.")

    faults: Faults = defaultdict(list)
    header, places, rows = find_columns(file, columns or {}, encoding)
    records = _records(file, header, places, rows, columns or {}, faults)
    named = {role: header[index] for role, index in places.items()}
    kept = {row: record for row, record in records.items() if uniform(record.get("label", ""))} or records
    for column, advice in HOW_TO_IGNORE.items():
        empty = [str(row) for row, record in kept.items() if not uniform(record.get(column, ""))]
        if empty and (column == "path" or len(empty) < len(kept)):
            faults[f"The {column} is empty{advice}"] = empty
    units = time_units(file, named, list(records.values()))
    marks = decimal_marks([record.get(column, "") for record in records.values() for column in units])
    files = local_files({record.get("path", "") for record in records.values()}, folder)
    splits = splits_named(record.get("split", "") for record in records.values())
    utterances = tuple(
        _utterance(row, record, files, splits, _cut(row, record, units, marks, faults), faults)
        for row, record in records.items()
    )
    if faults:
        lines = (f"  {fault}: row{'s' * (len(found) > 1)} {listing(found)}" for fault, found in faults.items())
        raise InputError("\n".join([f"{file} has rows to fix:", *lines]))
    return Manifest(
        file.stem,
        tuple(utterance for utterance in utterances if utterance.row in kept),
        unlabelled=tuple(utterance for utterance in utterances if utterance.row not in kept),
        advice=which_is_which(header, "label", "speaker"),
    )


def _records(
    file: Path, header: list[str], places: dict[str, int], rows: Iterable[Row], columns: Choices, faults: Faults
) -> dict[int, Record]:
    """Each row's cells by their column's role."""
    body = {}
    for row, cells in rows:
        if any(cells[len(header) :]):
            faults["There are more cells than headings (quote text that holds the separator)"].append(str(row))
        elif cells != header:
            body[row] = cells + [""] * (len(header) - len(cells))
    require(body or faults, f"{file} has a header but no rows.")
    records = {row: {role: cells[index] for role, index in places.items()} for row, cells in body.items()}

    paths = [record["path"] for record in records.values()]
    has_starts = any(record.get("start") for record in records.values())
    if not has_starts and columns.get("start") is not False and len(set(paths)) < len(paths):
        read = {index for role, index in places.items() if role != "duration"}
        unread = (index for index, heading in enumerate(header) if heading and index not in read)
        require_no_unread_cuts(file, paths, {header[at]: [cells[at] for cells in body.values()] for at in unread})
    return records


def _cut(row: int, record: Record, units: dict[str, int], marks: set[str], faults: Faults) -> Cut:
    def time(column: str) -> float | None:
        if column not in units or not record[column]:
            return None
        read = seconds if units[column] == 1 else milliseconds
        try:
            return read(uniform(record[column]), marks) / units[column]
        except ValueError as error:
            faults[f"The {column} {error}"].append(f"{row} ({record[column][:40]})")
            return None

    start, end = time("start"), time("end")
    if end is None and (duration := time("duration")) is not None:
        end = round((start or 0) + duration, 9)
    if end is not None and end <= (start or 0):
        faults["The end is not after the start"].append(str(row))
    return start, end


def _utterance(
    row: int, record: Record, files: dict[str, Path], splits: dict[str, str], cut: Cut, faults: Faults
) -> Utterance:
    split = record.get("split", "")
    if uniform(split) and split not in splits:
        faults[f"The split is not train, validation or test{HOW_TO_IGNORE['split']}"].append(f"{row} ({split[:40]})")
    label, speaker = (uniform(record.get(column, "")) or None for column in ("label", "speaker"))
    if label in SPREADSHEET_ERRORS or speaker in SPREADSHEET_ERRORS:
        faults["A formula's error stands for the label or the speaker"].append(str(row))
    return Utterance(files[record["path"]], label, speaker, splits.get(split), *cut, row)
