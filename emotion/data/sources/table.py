"""A CSV file, an Excel workbook or JSON Lines that lists recordings or `.npy` sequences."""

from pathlib import Path
from typing import Any, Literal

from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import located
from emotion.data.spelling import names_in
from emotion.data.split_names import splits_named
from emotion.data.tables.channels import read_channels
from emotion.data.tables.columns import ROLES, Choices, find_roles, which_is_which
from emotion.data.tables.cuts import read_cuts, require_whole_files
from emotion.data.tables.listed_paths import listed_files
from emotion.data.tables.sheets import read_table
from emotion.errors import listing, require
from emotion.folders import absolute_path

SPREADSHEET_ERRORS = {"#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!", "#spill!"}


@SOURCES.register("table")
def table(
    cache_dir: Path,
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
        isinstance(columns, dict) and columns.keys() <= ROLES.keys() and columns.get("path") is not False,
        f"data.columns names the columns {', '.join(ROLES)}, as in data.columns.label=mood, not {columns!r}.",
    )
    table = read_table(file, columns, names_in(sheet, "sheet"), encoding)
    find_roles(table, columns)
    files, (starts, ends) = listed_files(table, folder), read_cuts(table)
    channels = read_channels(table, files, first_channel)
    if not starts and columns.get("start") is not False:
        require_whole_files(table, files)

    labels, speakers, splits = map(table.cells, ("label", "speaker", "split"))
    parts, kept = splits_named(splits.values()), labels or table.rows
    utterances = {}
    for at in table.rows:
        label, speaker, split = labels.get(at), speakers.get(at), splits.get(at, "")
        if at in kept and at not in files:
            table.fault(at, "The path is empty")
        for role, cells, fix in ("speaker", speakers, "write unknown, or add"), ("split", splits, "add"):
            if at in kept and cells and at not in cells:
                table.fault(at, f"The {role} is empty ({fix} data.columns.{role}=false to ignore the column)")
        if split and split not in parts:
            table.fault(at, "The split is not train, validation or test (data.columns.split=false ignores it)", split)
        if SPREADSHEET_ERRORS & {label, speaker}:
            table.fault(at, "A formula's error stands for the label or the speaker")
        within = starts.get(at), ends.get(at), at[1], channels.get(at)
        utterances[at] = Utterance(files.get(at, folder), label, speaker, parts.get(split), *within)
    faults = (f"  {cause}: row{'s' * (len(rows) > 1)} {listing(rows)}" for cause, rows in table.faults.items())
    require(not table.faults, "\n".join([f"{file} has rows to fix:", *faults]))
    return Manifest(
        file.stem,
        tuple(utterances[at] for at in kept),
        unlabelled=tuple(utterances[at] for at in table.rows if at not in kept),
        advice=which_is_which(table.headings.values()),
        notes=(table.summary(),),
    )
