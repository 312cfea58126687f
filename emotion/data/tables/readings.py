"""What text files and workbooks have in common: ways to be read, and limits."""

from collections.abc import Callable, Iterator
from pathlib import Path

from emotion.errors import InputError, require

MOST_ROWS = 1_000_000
MOST_MEGABYTES = 100

#: One way to read a file from its top: with one separator, or from one worksheet.
Reading = Callable[[], Iterator[list[str]]]


def require_size(path: Path, size: int) -> None:
    require(size <= MOST_MEGABYTES * 10**6, f"{path} holds more than the limit of {MOST_MEGABYTES} MB for a table.")


def require_rows(path: Path, count: int) -> None:
    """`count` includes the header."""
    if count > MOST_ROWS + 1:
        raise InputError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")
