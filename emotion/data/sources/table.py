"""A CSV file, an Excel workbook or JSON Lines that lists recordings or `.npy` sequences."""

from pathlib import Path
from typing import Any, Literal

from emotion.data.manifest import Manifest
from emotion.data.ratings import is_rated
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import located
from emotion.data.spelling import names_in
from emotion.data.tables import answers
from emotion.data.tables.columns import ROLES, Choices, find_roles, key, which_is_which
from emotion.data.tables.raters import joined_raters
from emotion.data.tables.rows import find_empty_cells, find_formula_errors, read_rows
from emotion.data.tables.sheets import read_table
from emotion.errors import listing, require
from emotion.folders import absolute_path


@SOURCES.register("table")
def table(
    cache_dir: Path,
    for_ratings: bool = False,
    usual_ratings: tuple[str, ...] = (),
    path: str | None = None,
    columns: Choices | None = None,
    root: str | None = None,
    encoding: str | None = None,
    sheet: Any = None,
    first_channel: Literal[0, 1] | None = None,
) -> Manifest:
    file, columns = located(path, "Give the table as data.path=FILE."), columns or {}
    file = file / "wav.scp" if (file / "wav.scp").is_file() else file  # So that a Kaldi folder is named as one.
    require(file.is_file(), f"{file} is not a file. For a folder of recordings use data=folder.")
    folder = file.parent if root is None else absolute_path(root)
    require(folder.is_dir(), f"data.root names {folder}, which is not a folder.")
    require(
        isinstance(columns, dict) and columns.keys() <= {*ROLES, "ratings"} and columns.get("path") is not False,
        f"data.columns names the columns {', '.join(ROLES)}, ratings, as in data.columns.label=mood, not {columns!r}.",
    )
    table = read_table(file, columns, names_in(sheet, "sheet"), encoding)
    if not columns.get("ratings"):
        columns = columns | {"ratings": [name for name in usual_ratings if key(name) in table.headings]}
    is_answers = answers.holds_answers(table)
    find_roles(table, answers.with_predicted_ratings(table, columns) if is_answers else columns)
    if is_answers:
        answers.take_answers(table, columns)
        folder = answers.starting_folder(table) if root is None else folder
        if first_channel is None and any(cell[0].isdecimal() for cell in table.cells("channel").values()):
            first_channel = 0
    utterances = rows = read_rows(table, folder, first_channel, columns)
    find_formula_errors(table, rows, in_labels=not for_ratings)
    # A cut that could not be read would pass for the whole file.
    if columns.get("rater") is not False and not table.faults:
        utterances = joined_raters(table, rows, whole_files=columns.get("start") is False)
    judged = {at: each for at, each in utterances.items() if (is_rated(each) if for_ratings else each.label)}
    find_empty_cells(table, rows, judged or utterances, folder)
    faults = (f"  {cause}: row{'s' * (len(rows) > 1)} {listing(rows)}" for cause, rows in table.faults.items())
    require(not table.faults, "\n".join([f"{file} has rows to fix:", *faults]))

    advice = which_is_which(table.headings.values())
    if by_recording := is_answers and answers.lacks_speakers(table):
        utterances, advice = answers.recordings_as_speakers(utterances), answers.ADD_RECORDINGS
        table.notes.append(answers.BY_RECORDING)
    # A ratings run sets its rows aside later, once `keep` and `drop` have acted.
    kept = utterances if for_ratings else {at: utterances[at] for at in judged or utterances}
    return Manifest(
        file.stem,
        tuple(kept.values()),
        unlabelled=tuple(each for at, each in utterances.items() if at not in kept),
        advice=advice,
        notes=(table.summary(), *table.notes),
        ratings=tuple(table.ratings),
        recordings_as_speakers=by_recording,
    )
