"""A CSV file, an Excel workbook or JSON Lines that lists recordings or `.npy` sequences."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from emotion.data.manifest import Manifest, Utterance
from emotion.data.ratings import is_rated, mean_ratings
from emotion.data.sources import SOURCES
from emotion.data.sources.locations import located
from emotion.data.spelling import names_in
from emotion.data.split_names import splits_named
from emotion.data.tables.channels import read_channels
from emotion.data.tables.columns import ROLES, Choices, find_roles, which_is_which
from emotion.data.tables.cuts import read_cuts, require_whole_files
from emotion.data.tables.extras import read_extras
from emotion.data.tables.listed_paths import listed_files
from emotion.data.tables.raters import joined_raters
from emotion.data.tables.ratings import read_ratings
from emotion.data.tables.sheets import read_table
from emotion.data.tables.table import Place, Table
from emotion.errors import listing, require
from emotion.folders import absolute_path

SPREADSHEET_ERRORS = {"#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!", "#spill!"}


@SOURCES.register("table")
def table(
    cache_dir: Path,
    for_ratings: bool = False,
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
    find_roles(table, columns)
    files, (starts, ends) = listed_files(table, folder), read_cuts(table)
    channels = read_channels(table, files, first_channel)
    if not starts and columns.get("start") is not False:
        require_whole_files(table, files)

    extras, notes = read_extras(table)
    labels, speakers, splits, corpora = map(table.cells, ("label", "speaker", "split", "corpus"))
    parts, ratings = splits_named(splits.values()), read_ratings(table)
    voters = [dict(table.column(heading)) for heading in table.votes]
    rows = {}
    for at in table.rows:
        votes, each_rating = tuple(own[at] for own in voters if at in own) if voters else (), ratings.get(at, ())
        rows[at] = Utterance(
            files.get(at, folder),
            votes[0] if votes else labels.get(at),
            speakers.get(at),
            parts.get(splits.get(at, "")),
            starts.get(at),
            ends.get(at),
            at[1],
            channels.get(at),
            corpora.get(at),
            mean_ratings(each_rating) if each_rating else (),
            votes,
            each_rating if len(each_rating) > 1 else (),
            extras.get(at, {}),
        )
    _find_bad_cells(table, rows, splits, for_ratings)
    # A cut that could not be read would pass for the whole file.
    joins = columns.get("rater") is not False and not table.faults
    utterances = joined_raters(table, rows, columns.get("start") is False) if joins else rows
    if len(utterances) < len(rows):
        notes.append(
            f"Rows that list the same audio are read as its raters' judgements, so {len(rows):,} rows give "
            f"{len(utterances):,} utterances."
        )
    judged = {at: each for at, each in utterances.items() if (is_rated(each) if for_ratings else each.label)}
    _find_empty_cells(
        table, judged or utterances, {"path": files, "speaker": speakers, "split": splits, "corpus": corpora}
    )
    faults = (f"  {cause}: row{'s' * (len(rows) > 1)} {listing(rows)}" for cause, rows in table.faults.items())
    require(not table.faults, "\n".join([f"{file} has rows to fix:", *faults]))
    # A ratings run sets its rows aside later, once `keep` and `drop` have acted.
    kept = utterances if for_ratings else judged or utterances
    return Manifest(
        file.stem,
        tuple(kept.values()),
        unlabelled=tuple(each for at, each in utterances.items() if at not in kept),
        advice=which_is_which(table.headings.values()),
        notes=(table.summary(), *notes),
        ratings=tuple(table.ratings),
    )


def _find_bad_cells(table: Table, rows: dict[Place, Utterance], splits: dict[Place, str], for_ratings: bool) -> None:
    for at, each in rows.items():
        if each.split is None and at in splits:
            table.fault(
                at, "The split is not train, validation or test (data.columns.split=false ignores it)", splits[at]
            )
        if not SPREADSHEET_ERRORS.isdisjoint(
            (each.speaker,) if for_ratings else (each.speaker, each.label, *each.votes)
        ):
            table.fault(at, "A formula's error stands for the label or the speaker")


def _find_empty_cells(table: Table, used: Collection[Place], filled: dict[str, Collection[Place]]) -> None:
    """The path is filled in every row that is used, and each other column in all of them or in none."""
    for role, places in filled.items():
        fix = f" ({'write unknown, or ' * (role == 'speaker')}add data.columns.{role}=false to ignore the column)"
        for at in used if places or role == "path" else ():
            if at not in places:
                table.fault(at, f"The {role} is empty{fix * (role != 'path')}")
