"""Joins the rows in which several raters judge one utterance, and never rows that may be different cuts."""

import re
from dataclasses import replace

from emotion.data.manifest import Utterance
from emotion.data.ratings import mean_ratings
from emotion.data.tables.columns import key
from emotion.data.tables.table import Place, Table
from emotion.errors import listing, require

#: Keys of headings under which the raters of one utterance differ: their judgement, its timing, and a row's index.
_OF_A_RATER = re.compile(
    r"agree|confiden|certain|score|rating|intensity|arous|activation|valen|dominan|comment|^notes?$"
    r"|rater|annotat|listener|worker|respon|reaction|submit|^(column1|unnamed0)$"
)
_OF_A_CUT = re.compile(
    r"(?i)(\b|_)(time(?!stamp)|seg|turn|utt|chunk|window|part\b|pos\b|position|frame|sec|ms\b|t\d?\b)"
    r"|start|begin|onset|offset|span|range|interval|^dur"
)
_IF_CUTS = "if they are cuts, name data.columns.start and data.columns.end; data.columns.rater=false uses every row"


def joined_raters(table: Table, rows: dict[Place, Utterance], whole_files: bool) -> dict[Place, Utterance]:
    """The utterances by their first row. With `whole_files`, rows that may be cuts stay apart, and are no fault."""
    groups: dict[object, list[Place]] = {}
    for at, each in rows.items():
        groups.setdefault((each.path, each.channel, each.start or 0, each.end), []).append(at)
    if len(groups) == len(rows):
        return rows
    raters, joined = table.cells("rater"), dict(rows)
    repeated = [
        places for places in groups.values() if len(places) > 1 and table.roles["path"] in table.rows[places[0]]
    ]
    _require_one_speaker(table, [{rows[at].speaker for at in places} for places in repeated], len(groups))
    has_judgements = any(each.label or each.ratings for each in rows.values())
    for places in repeated:
        if doubt := _doubt(table, places, rows, raters):
            differ = len({(rows[at].label, rows[at].votes, rows[at].ratings) for at in places}) > 1
            has_times = _OF_A_CUT.search(doubt[0]) or "timestamp" in key(doubt[0])
            for at in places[1:] if (differ or raters or has_times) and not whole_files else ():
                table.fault(at, f"A file is listed again, but differs in {doubt[0]} ({doubt[1]})")
        elif (raters or has_judgements) and _one_utterance(table, places, rows, bool(raters)):
            # A rater's row counts once, however often it is repeated.
            distinct = {raters.get(at, at): at for at in places}.values()
            judged = sorted(distinct, key=lambda at: (raters.get(at, ""), rows[at].label or "", str(rows[at].ratings)))
            for at in places[1:]:
                del joined[at]
            joined[places[0]] = _combined(rows[places[0]], [rows[at] for at in judged])
    return joined


def _doubt(
    table: Table, places: list[Place], rows: dict[Place, Utterance], raters: dict[Place, str]
) -> tuple[str, str] | None:
    """The columns that make it unsafe to read these rows as votes, and what to do about them."""

    def differing(some: list[Place], headings: list[str]) -> list[str]:
        return [name for name in headings if len({table.rows[at].get(name) for at in some}) > 1]

    by_rater: dict[object, list[Place]] = {}
    for at in places:
        by_rater.setdefault(raters.get(at, at), []).append(at)
    filled = list(dict.fromkeys(name for at in places for name in table.rows[at]))
    for own in by_rater.values():
        if len(own) > 1 and (names := differing(own, [name for name in filled if name != table.roles["path"]])):
            return listing(names), f"for one rater: keep one row for each rater; {_IF_CUTS}"
    if rows[places[0]].end is not None:
        return None
    others = differing(places, [name for name in filled if name not in table.read])
    names = [name for name in others if not _OF_A_RATER.search(key(name)) and (not raters or _OF_A_CUT.search(name))]
    fix = "remove that column" if raters else "name the raters with data.columns.rater=NAME"
    return (listing(names), f"if the rows are votes, {fix}; {_IF_CUTS}") if names else None


def _one_utterance(table: Table, places: list[Place], rows: dict[Place, Utterance], has_raters: bool) -> bool:
    """Whether the rows agree in all but the judgement. Where raters are named, they must."""
    differing = [role for role in ("speaker", "split", "corpus") if len({getattr(rows[at], role) for at in places}) > 1]
    if differing and has_raters:
        table.fault(places[0], f"The raters' rows of one utterance differ in the {listing(differing)}")
    return not differing


def _require_one_speaker(table: Table, speakers: list[set[str | None]], utterances: int) -> None:
    """In a listening test, a `participant` is a rater."""
    heading = table.roles.get("speaker")
    require(
        sum(len(names) > 1 for names in speakers) <= max(2, utterances / 2),
        f"In {table.file}, most recordings are listed with several values of '{heading}'. If these are raters, add "
        f"'data.columns.rater={heading}'. If they speak in turn, give each turn its start and end.",
    )


def _combined(first: Utterance, rows: list[Utterance]) -> Utterance:
    if len(rows) == 1:
        return first
    votes = tuple(vote for row in rows for vote in row.votes or [row.label] if vote)
    each_rating = tuple(own for row in rows for own in row.each_rating or [row.ratings] if own)
    extras = {name: cell for name, cell in first.extras.items() if all(row.extras.get(name) == cell for row in rows)}
    label = votes[0] if votes else None  # `relabel` counts the votes, once they are merged.
    ratings = mean_ratings(each_rating)
    return replace(first, label=label, votes=votes, ratings=ratings, each_rating=each_rating, extras=extras)
