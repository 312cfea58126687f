"""A table's rows, the faults found in them, and the limits on its size."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from emotion.data.spelling import uniform
from emotion.errors import listing, require

MOST_ROWS, MOST_MEGABYTES, HEADER_WITHIN = 1_000_000, 100, 50

#: The cells of each row that is not blank, by the number that a spreadsheet shows for it.
Sheet = dict[int, list[str]]
#: A row's sheet and number.
Place = tuple[str, int]


class Table:
    def __init__(self, file: Path, sheets: list[str]) -> None:
        self.file, self.sheets = file, sheets
        self.rows: dict[Place, dict[str, str]] = {}  # Each row's filled cells, by their heading.
        self.headings: dict[str, str] = {}  # By their key.
        self.roles: dict[str, str] = {}  # The heading of each role that is read.
        self.votes: list[str] = []  # The headings of the labels, where each rater has a column.
        self.ratings: dict[str, list[str]] = {}  # The headings of each rating, one for each rater.
        self.notes: list[str] = []
        self.faults: defaultdict[str, list[str]] = defaultdict(list)

    def column(self, heading: str) -> Iterator[tuple[Place, str]]:
        """The cells that are filled, in their uniform spelling."""
        return ((at, text) for at, row in self.rows.items() if heading in row and (text := uniform(row[heading])))

    def cells(self, role: str) -> dict[Place, str]:
        return dict(self.column(self.roles[role])) if role in self.roles else {}

    @property
    def read(self) -> set[str]:
        return {*self.roles.values(), *self.votes, *(heading for own in self.ratings.values() for heading in own)}

    def ignored(self) -> dict[str, str]:
        read = self.read
        return {key: heading for key, heading in self.headings.items() if heading not in read}

    def fault(self, place: Place, cause: str, cell: str = "") -> None:
        self.faults[cause].append(str(place[1]) + (place[0] and f" of {place[0]}") + (cell and f" ({cell[:40]})"))

    def summary(self) -> str:
        sheets = f"Sheets read: {listing(dict(self.rows.keys()))} (of {listing(self.sheets)}). "
        read = [name if uniform(name) == role else f"{name} as {role}" for role, name in self.roles.items()]
        read += [f"{' + '.join(self.votes)} as votes"] if self.votes else []
        read += [name if own == [name] else f"{' + '.join(own)} as {name}" for name, own in self.ratings.items()]
        ignored = listing([name for name in self.ignored().values() if any(self.column(name))], 50) or "none"
        columns = f"Columns read: {listing(read, 50)}. Other columns, not learned from: {ignored}."
        return sheets + columns if len(self.sheets) > 1 else columns


def require_within_limits(path: Path, size: int = 0, lines: int = 0) -> None:
    require(size <= MOST_MEGABYTES * 10**6, f"{path} holds more than the limit of {MOST_MEGABYTES} MB for a table.")
    require(lines <= MOST_ROWS + 1, f"{path} has more than the limit of {MOST_ROWS:,} rows.")
