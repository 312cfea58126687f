"""Groups of utterances, above all by the data's other columns that `report.by` names, such as sex or age."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from emotion.data.manifest import Utterance
from emotion.data.spelling import uniform
from emotion.errors import listing, require

USUAL = "sex"
#: Every run gives its scores by these.
ALWAYS = ("speaker", "fold", "corpus")
#: A column with more distinct numbers is cut at its quartiles.
MOST_NUMBERS = 10
MOST_GROUPS = 30
OTHERS = "(all others)"
NUMBER = re.compile(r"[+-]?(?:\d{1,30}(?:[.,]\d*)?|\.\d+)(?:e[+-]?\d{1,2})?")


def rows_by(keys: Iterable[Any]) -> dict[Any, np.ndarray]:
    """The rows of each key but None, in the keys' order."""
    members = defaultdict(list)
    for row, key in enumerate(keys):
        members[key].append(row)
    return {key: np.array(members[key]) for key in sorted(members.keys() - {None})}


def chosen_columns(utterances: Sequence[Utterance], by: object) -> list[str]:
    """The columns that `report.by` names, as the data spell them. An unknown name is refused."""
    known = {uniform(name): name for name in _headings(utterances)}
    if by is None:
        return [known[USUAL]] if USUAL in known else []
    names = by if isinstance(by, list) else [by]
    usage = f"report.by takes a list of columns, as in 'report.by=[sex,age]', not {by!r}."
    require(all(type(name) in (str, int, float) for name in names), usage)
    keys = {uniform(str(name)): name for name in names}
    unknown = [f"'{name}'" for key, name in keys.items() if key not in known and key not in ALWAYS]
    require(
        not unknown,
        f"report.by names {listing(unknown)}, which the data lack. "
        + (f"Their other columns are: {listing(known.values(), 50)}." if known else "They have no other columns."),
    )
    return [known[key] for key in keys if key in known]


def column_groups(utterances: Sequence[Utterance], column: str) -> dict[str | None, np.ndarray]:
    """The rows of each value: numbers in order or in ranges, then text, then None for empty cells.

    Spellings that differ in case or spacing are one value, and so are a column's headings in several corpora.
    """
    headings = [name for name in _headings(utterances) if uniform(name) == uniform(column)]
    cells = [next((each.extras[name] for name in headings if name in each.extras), "").strip() for each in utterances]
    keys = [*map(uniform, cells)]
    values = np.array([float(key.replace(",", ".")) if NUMBER.fullmatch(key) else np.nan for key in keys])
    numeric = np.flatnonzero(~np.isnan(values))
    groups: dict[str | None, np.ndarray] = {}
    for rows in (numeric[members] for members in number_groups(values[numeric])):
        least, most = rows[[0, -1]]
        groups[cells[least] if values[least] == values[most] else f"{cells[least]} to {cells[most]}"] = rows
    texts = rows_by(key if np.isnan(value) else None for key, value in zip(keys, values, strict=True))
    empty = texts.pop("", None)
    largest = sorted(texts, key=lambda key: -len(texts[key]))
    for key in sorted(largest[:MOST_GROUPS]):
        groups[Counter(cells[row] for row in texts[key]).most_common(1)[0][0]] = texts[key]
    if rare := largest[MOST_GROUPS:]:
        groups[OTHERS] = np.concatenate([texts[key] for key in rare])
    return groups if empty is None else groups | {None: empty}


def number_groups(values: np.ndarray, most: int = MOST_NUMBERS) -> list[np.ndarray]:
    """The rows of each number or, past `most` of them, of each quarter. All are sorted, and equals stay together."""
    order, edges = np.argsort(values, kind="stable"), np.unique(values)
    if len(edges) > most:
        edges = np.quantile(values, [0.25, 0.5, 0.75], method="lower")
        # The highest value may be so common that it is a quartile. It then needs an edge below it.
        edges = np.minimum(edges, values[values < values.max()].max())
    return [rows for rows in np.split(order, np.searchsorted(values[order], edges, side="right")) if len(rows)]


def _headings(utterances: Sequence[Utterance]) -> list[str]:
    return [*dict.fromkeys(name for utterance in utterances for name in utterance.extras)]
