"""CSV files in which users' text stays text when a spreadsheet opens them."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from emotion.files import atomically

# Apostrophes that were there already count as part of the lead-in, so that reading can undo exactly what writing did.
FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
FLAGS = {True: "true", False: "false", None: ""}


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8, with an apostrophe before any cell that would run as a formula, and `None` as an empty cell."""
    with atomically(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(map(guarded, row) for row in chain([header], rows))


def read_csv(path: Path) -> list[dict[str, str]]:
    """The rows that `write_csv` was given, as text by column name."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.reader(file)
        header = [*map(unguarded, next(rows, []))]
        return [dict(zip(header, map(unguarded, row), strict=True)) for row in rows]


def guarded(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text
