"""Reads each row of a table as an utterance, and records the cells that are at fault."""

from collections.abc import Collection, Mapping
from pathlib import Path

from emotion.data.manifest import Utterance
from emotion.data.ratings import mean_ratings
from emotion.data.speakers import speaker_key
from emotion.data.spelling import grouped
from emotion.data.split_names import splits_named
from emotion.data.tables.channels import read_channels, require_no_channels
from emotion.data.tables.columns import Choices
from emotion.data.tables.cuts import read_cuts
from emotion.data.tables.extras import read_extras
from emotion.data.tables.listed_paths import listed_files
from emotion.data.tables.raters import read_labels
from emotion.data.tables.ratings import read_ratings
from emotion.data.tables.table import Place, Table
from emotion.data.tables.unread_cuts import require_whole_files
from emotion.data.tables.workbook import UNCALCULATED

SPREADSHEET_ERRORS = {"#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!", "#spill!"}


def read_rows(table: Table, folder: Path, first_channel: int | None, choices: Choices) -> dict[Place, Utterance]:
    """A row without a path has `folder` itself. Unless `choices` forbid it, no cut or channel is passed over."""
    files, (starts, ends) = listed_files(table, folder), read_cuts(table)
    if "channel" not in table.roles and choices.get("channel") is not False:
        require_no_channels(table, files)
    channels = read_channels(table, files, first_channel)
    if not starts and choices.get("start") is not False:
        require_whole_files(table, files)
    speakers, splits, corpora = map(table.cells, ("speaker", "split", "corpus"))
    (labels, votes), ratings, extras = read_labels(table), read_ratings(table), read_extras(table)
    parts = splits_named(splits.values())
    # As with speakers, 1 and 01 are one name: a second spelling would put one voice in two corpora.
    spelt = {name: group[0] for group in grouped(corpora.values(), speaker_key).values() for name in group}
    for at, split in splits.items():
        if split not in parts:
            table.fault(at, "The split is not train, validation or test (data.columns.split=false ignores it)", split)
    return {
        at: Utterance(
            path=files.get(at, folder),
            label=labels.get(at),
            speaker=speakers.get(at),
            split=parts.get(splits.get(at, ""), splits.get(at)),
            start=starts.get(at),
            end=ends.get(at),
            row=at[1],
            channel=channels.get(at),
            corpus=spelt.get(corpora.get(at, "")),
            ratings=mean_ratings(ratings[at]) if ratings else (),
            votes=votes.get(at, ()),
            each_rating=ratings[at] if ratings and len(ratings[at]) > 1 else (),
            extras=extras.get(at, {}),
        )
        for at in table.rows
    }


def find_formula_errors(table: Table, rows: Mapping[Place, Utterance], in_labels: bool) -> None:
    read = table.read
    for at, row in table.rows.items():
        if UNCALCULATED in map(row.get, read):
            table.fault(at, "A formula was never calculated (open the workbook in a spreadsheet, and save it)")
    for at, each in rows.items():
        if not SPREADSHEET_ERRORS.isdisjoint((each.speaker, each.label, *each.votes) if in_labels else [each.speaker]):
            table.fault(at, "A formula's error stands for the label or the speaker")


def find_empty_cells(table: Table, rows: Mapping[Place, Utterance], used: Collection[Place], folder: Path) -> None:
    """Every row that is used has a path, and a speaker, split or corpus if any row has one."""
    for at in used:
        if rows[at].path is folder:
            table.fault(at, "The path is empty")
    for role, fix in ("speaker", "write unknown, or add"), ("split", "add"), ("corpus", "add"):
        if role in table.roles and any(getattr(each, role) for each in rows.values()):
            for at in (at for at in used if getattr(rows[at], role) is None):
                table.fault(at, f"The {role} is empty ({fix} data.columns.{role}=false to ignore the column)")
