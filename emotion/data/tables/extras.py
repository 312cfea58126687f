"""Keeps the columns that play no role, such as `sex` or `age`, as they were typed."""

from emotion.data.tables.table import Place, Table
from emotion.errors import listing

MOST_COLUMNS, LONGEST_CELL = 1000, 50_000


def read_extras(table: Table) -> dict[Place, dict[str, str]]:
    """Each row's filled cells by their heading. Columns past the limits are left out, with a note."""
    others = list(table.ignored().values())
    if not others:
        return {}
    long = {heading for row in table.rows.values() for heading, cell in row.items() if len(cell) > LONGEST_CELL}
    kept = set([heading for heading in others if heading not in long][:MOST_COLUMNS])
    if lost := listing([heading[:40] for heading in others if heading not in kept], 5):
        limits = f"{MOST_COLUMNS:,} other columns and {LONGEST_CELL:,} characters in a cell"
        table.notes.append(f"Not kept, since the limits are {limits}: {lost}.")
    return {at: {heading: cell for heading, cell in row.items() if heading in kept} for at, row in table.rows.items()}
