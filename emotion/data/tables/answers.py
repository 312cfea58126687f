"""Reads the CSV of `emotion predict`, with its labels corrected, as a table to train on."""

import os
import re
from dataclasses import replace
from pathlib import Path

from emotion.data.manifest import Utterance
from emotion.data.spelling import uniform
from emotion.data.tables.columns import Choices, key
from emotion.data.tables.ratings import rating_headings
from emotion.data.tables.table import Place, Table
from emotion.errors import listing, require
from emotion.spreadsheet import unguarded

BY_RECORDING = (
    "The table names no speakers, so each recording counts as one. Anyone who speaks in several recordings may be "
    "in both training and test, which makes the score too good: name them in a `speaker` column."
)
ADD_RECORDINGS = "A timeline's recordings stand for its speakers: add another recording, or a `speaker` column."

_OUTPUT = re.compile(r"predicted$|familiar$|(p|predicted)_.")
_SUMMARY_OUTPUT = re.compile(r"(speech_)?seconds$|familiar$|(share|mean|(time_of_)?(peak|trough))_.")
#: So many paths are tried, to find the folder that they start at.
_SAMPLE = 20


def holds_answers(table: Table) -> bool:
    """Whether `predict` or a run wrote the table. `predicted` may have been renamed, or the other outputs removed."""
    return "predicted" in table.headings or ("familiar" in table.headings and len(_outputs(table)) > 1)


def with_predicted_ratings(table: Table, choices: Choices) -> Choices:
    """A rating that has no column of its own is read from `predicted_NAME`."""

    def heading(name: str) -> str:
        return name if key(name) in table.headings else table.headings.get(key(f"predicted_{name}"), name)

    named = rating_headings(choices.get("ratings"))
    return choices | {"ratings": {name: [*map(heading, own)] for name, own in named.items()}}


def take_answers(table: Table, choices: Choices) -> None:
    """Choose the column of labels, and drop the pauses and the model's other outputs. Call `find_roles` first."""
    for row in table.rows.values():
        row.update({heading: unguarded(cell) for heading, cell in row.items() if cell.startswith("'")})
    if choices.get("label") is None and not table.cells("label") and "predicted" in table.ignored():
        table.roles["label"] = table.headings["predicted"]
        table.notes.append("The labels are those in `predicted`. Any that was not corrected counts as true.")
    outputs = _outputs(table)
    unjudged, pauses = _unjudged(table, outputs), _pauses(table, outputs)
    if unjudged:
        table.notes.append(f"Rows left out as having no speech, or an emptied answer: {len(unjudged):,}.")
    if labelled := [str(number) for _, number in sorted(pauses - unjudged)]:
        table.notes.append(
            f"Rows left out despite a label, since the model found no speech in them: {listing(labelled)}. "
            "To keep one, write true under `familiar`."
        )
    for at in unjudged | pauses:
        del table.rows[at]
    require(table.rows or table.faults, f"{table.file} has no row with speech and a label.")
    unread = outputs - table.read
    table.rows = {at: {name: row[name] for name in row if name not in unread} for at, row in table.rows.items()}
    for at, path in table.cells("path").items():
        if path == "-":
            table.fault(at, "The audio came from standard input (write its file's path in place of -)")


def starting_folder(table: Table) -> Path:
    """Where `predict` ran: the table's folder, the current one, or one above the table, whichever has most files."""
    names = sorted({row.get(table.roles["path"], "").replace("\\", "/") for row in table.rows.values()})
    sample = names[:: len(names) // _SAMPLE + 1]
    folders = [table.file.parent, Path.cwd(), *table.file.parent.parents]
    return max(folders, key=lambda folder: sum(os.path.isfile(folder / name) for name in sample))  # noqa: PTH113


def lacks_speakers(table: Table) -> bool:
    """Whether it is a timeline in which nobody has named the speakers."""
    return bool(table.cells("start")) and not table.cells("speaker")


def recordings_as_speakers(rows: dict[Place, Utterance]) -> dict[Place, Utterance]:
    """Make each recording a speaker, so that no split divides it or its channels, which may echo each other.

    They are numbered, since files' names could pass for two spellings of one name, or for an unknown speaker.
    """
    files = {path: os.path.realpath(path) for path in {each.path for each in rows.values()}}
    numbers = {file: number for number, file in enumerate(sorted(set(files.values())), 1)}
    return {at: replace(each, speaker=f"recording {numbers[files[each.path]]}") for at, each in rows.items()}


def _outputs(table: Table) -> set[str]:
    pattern = _SUMMARY_OUTPUT if _is_summary(table) else _OUTPUT
    return {heading for heading in table.headings.values() if pattern.match(uniform(heading))}


def _is_summary(table: Table) -> bool:
    return key("speech_seconds") in table.headings and "predicted" not in table.headings


def _unjudged(table: Table, outputs: set[str]) -> set[Place]:
    """Rows with no label, rating or answer. Beside an answer, no label may mean "right" or "not checked": it stays."""
    labels = table.cells("label")
    judgements = {*table.votes, *(heading for own in table.ratings.values() for heading in own)}
    answers = {heading for heading in outputs if uniform(heading).startswith("predicted")}
    filled = judgements | answers if labels or judgements else outputs
    return {at for at, row in table.rows.items() if at not in labels and filled.isdisjoint(row)}


def _pauses(table: Table, outputs: set[str]) -> set[Place]:
    """Spans in which the model found no speech. A label gets there when it is filled down over a range of rows.

    A timeline's spans meet, which tells them from rows that a person has added.
    """
    others = outputs - table.read
    # `familiar` alone does not show them: it is also empty where the model cannot tell.
    if not any(any(table.column(heading)) for heading in others - {table.headings.get("familiar", "")}):
        return set()
    silent = [at for at, row in table.rows.items() if others.isdisjoint(row)]
    paths = table.cells("path")
    starts, ends = ({at: (paths.get(at), time) for at, time in table.cells(role).items()} for role in ("start", "end"))
    joints = set(starts.values()) & set(ends.values())
    return {at for at in silent if starts.get(at) in joints or ends.get(at) in joints}
