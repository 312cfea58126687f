"""Finding the row that `--reference` names."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from emotion.errors import listing, require
from emotion.evaluation.ranking import Ranking, Row
from emotion.evaluation.run_settings import Settings, abbreviated

#: A comma or a space parts two settings only where a name and `=` follow it, since a list's value holds both.
BETWEEN_SETTINGS = re.compile(r"[,\s]+(?=\+*[\w.]+=)")

Matcher = Callable[[Ranking, Row], bool]


def with_reference(rankings: Sequence[Ranking], wanted: str, root: Path) -> list[Ranking]:
    """Each ranking with the row of this rank, folder or settings as its reference. One with none keeps its best."""
    wanted = wanted.strip()
    readings = [
        matches
        for matcher in _matchers(wanted, root)
        if any(matches := [[row for row in ranking.ranked if matcher(ranking, row)] for ranking in rankings])
    ]
    captions = [ranking.caption(row) for ranking in rankings for row in ranking.ranked]
    require(
        readings,
        f"--reference '{wanted}' is no row's rank, folder or setting. The rows are: {listing(captions)}.",
    )
    require(
        readings[0] == readings[-1],
        f"--reference {wanted} is the rank of one row and the folder of another. Write '#{wanted}' or {wanted}/.",
    )
    for ranking, rows in zip(rankings, readings[0], strict=True):
        require(
            len(rows) < 2,
            f"--reference '{wanted}' fits {len(rows)} rows: {listing([*map(ranking.caption, rows)])}. "
            "Add a setting after a comma, or give a rank or a folder.",
        )
    return [
        replace(ranking, chosen_reference=next(iter(rows), None))
        for ranking, rows in zip(rankings, readings[0], strict=True)
    ]


def _matchers(wanted: str, root: Path) -> list[Matcher]:
    """The ways to read the text. A folder may be given from `root` or from the working folder."""
    folders = {(root / wanted).resolve(), Path(wanted).resolve()} if wanted else set()
    pairs = [each.lstrip("+").partition("=") for each in BETWEEN_SETTINGS.split(wanted)]

    def by_rank(ranking: Ranking, row: Row) -> bool:
        return wanted.removeprefix("#") == str(ranking.rank(row))

    def by_folder(_: Ranking, row: Row) -> bool:
        names = (name for run in (*row.runs, *row.repeats) for name in (run.name, run.short_name))
        return any((root / name).resolve() in folders for name in names)

    def by_settings(_: Ranking, row: Row) -> bool:
        known = ([run.settings, abbreviated(run.settings), row.distinguishing] for run in row.runs)
        return any(all(_holds(forms, name, value) for name, _, value in pairs) for forms in known)

    # The name of a sweep's job has `=` in it too.
    return [by_settings] if "=" in wanted and not any(map(os.path.isdir, folders)) else [by_rank, by_folder]


def _holds(forms: Sequence[Settings], name: str, value: str) -> bool:
    return any(name in settings and _value(settings[name]) == _value(value) for settings in forms)


def _value(text: str) -> object:
    """A setting's value in a form to compare: `1e-3` is `0.001`, `[a,b]` is `["a", "b"]` and `sgd` is `SGD`."""
    try:
        parsed = json.loads(text)
    except ValueError:
        parsed = text
    if isinstance(parsed, str | list):
        words = re.findall(r"""[^\[\],'"\s]+""", text.lower())
        return [_value(word) for word in words] if text.startswith("[") else " ".join(words)
    return parsed
