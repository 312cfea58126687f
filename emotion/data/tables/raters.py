"""Joins the rows in which several raters judge one utterance, and never rows that may be different cuts."""

import re
from collections import Counter
from dataclasses import replace

from emotion.data.label_checks import MISSING
from emotion.data.manifest import Utterance
from emotion.data.ratings import mean_ratings
from emotion.data.tables.columns import key
from emotion.data.tables.table import Place, Table
from emotion.errors import listing, require

#: What R and pandas write where a rater gave no label.
NO_VOTE = MISSING | {"na"}
#: Headings under which the raters of one utterance differ: their judgement or a row's index, and when they gave it.
_JUDGEMENT = re.compile(
    r"(?i)agree|confiden|certain|score|rating|intensity|arous|activation|valen|dominan"
    r"|rater|annotator|listener|^(column 1|unnamed: 0)$"
)
_RESPONSE_TIME = re.compile(r"(?i)(response|reaction|submit|accept|work|lead|annotation|rating).?(time|dur|sec|ms)")
_CUT = re.compile(
    r"(?i)(\b|_)(time(?!stamp)|seg|turn|utt|chunk|window|part\b|pos\b|position|frame|sec|ms\b|t\d?\b)"
    r"|start|begin|onset|offset|span|range|interval|^dur"
)
_IF_CUTS = "if they are cuts, name data.columns.start and data.columns.end; data.columns.rater=false uses every row"


def read_labels(table: Table) -> tuple[dict[Place, str], dict[Place, tuple[str, ...]]]:
    """Each row's label and, where each rater has a column, its votes. The first vote stands in until `relabel`."""
    if table.votes:
        raters = [{at: cell for at, cell in table.column(heading) if cell not in NO_VOTE} for heading in table.votes]
        votes = {at: tuple(own[at] for own in raters if at in own) for at in table.rows}
        return {at: own[0] for at, own in votes.items() if own}, votes
    labels = table.cells("label")
    return {at: cell for at, cell in labels.items() if cell not in NO_VOTE} if "rater" in table.roles else labels, {}


def joined_raters(table: Table, rows: dict[Place, Utterance], whole_files: bool) -> dict[Place, Utterance]:
    """The utterances by their first row. With `whole_files`, rows that may be cuts stay apart, and are no fault."""
    groups: dict[object, list[Place]] = {}
    # Whole paths are slow to compare, and most tables repeat no file's name.
    names = Counter(each.path.name for each in rows.values())
    for at, each in rows.items():
        if names[each.path.name] > 1 and table.roles["path"] in table.rows[at]:
            groups.setdefault((str(each.path), each.channel, each.start or 0, each.end), []).append(at)
    if not (repeated := [places for places in groups.values() if len(places) > 1]):
        return rows
    count = len(rows) - sum(len(places) - 1 for places in repeated)
    if not whole_files:
        _require_one_speaker(table, [{rows[at].speaker for at in places} for places in repeated], count)
    raters, joined = table.cells("rater"), dict(rows)
    has_judgements = any(each.label or each.ratings for each in rows.values())
    for places in repeated:
        if ambiguity := _ambiguity(table, places, rows, raters):
            headings, fix = ambiguity
            disagree = len({(rows[at].label, rows[at].votes, str(rows[at].ratings)) for at in places}) > 1
            named = _CUT.search(headings) or "timestamp" in key(headings)
            # A few files may be listed twice by mistake, but not a third of the rows.
            if (disagree or raters or named or len(rows) - count > max(1, len(rows) / 3)) and not whole_files:
                for at in places[1:]:
                    table.fault(at, f"A file is listed again, but differs in {headings} ({fix}; {_IF_CUTS})")
        elif (raters or has_judgements) and _one_utterance(table, places, rows, bool(raters)):
            # A rater's row counts once, however often it is repeated.
            distinct = {raters.get(at, at): at for at in places}.values()
            judged = sorted(distinct, key=lambda at: (raters.get(at, ""), rows[at].label or "", str(rows[at].ratings)))
            for at in places[1:]:
                del joined[at]
            joined[places[0]] = _combined(rows[places[0]], [rows[at] for at in judged])
    if len(joined) < len(rows):
        counts = f"{len(rows):,} rows give {len(joined):,} utterances"
        table.notes.append(f"Rows that list the same audio are read as its raters' judgements, so {counts}.")
    return joined


def _ambiguity(
    table: Table, places: list[Place], rows: dict[Place, Utterance], raters: dict[Place, str]
) -> tuple[str, str] | None:
    """The columns that make it unsafe to read these rows as votes, and what to do about them."""

    def differing(some: list[Place], headings: list[str]) -> list[str]:
        return [name for name in headings if len({table.rows[at].get(name) for at in some}) > 1]

    by_rater: dict[object, list[Place]] = {}
    for at in places:
        by_rater.setdefault(raters.get(at, at), []).append(at)
    filled = list(dict.fromkeys(name for at in places for name in table.rows[at] if name != table.roles["path"]))
    for own in by_rater.values():
        if len(own) > 1 and (names := differing(own, filled)):
            return listing(names), "keep one row for each rater"
    if "start" in table.roles and rows[places[0]].end is not None:
        return None
    read = table.read
    others = differing(places, [name for name in filled if name not in read and not _RESPONSE_TIME.search(name)])
    names = [name for name in others if _CUT.search(name) or not (raters or _JUDGEMENT.search(name))]
    fix = "remove that column" if raters else "name the raters with data.columns.rater=NAME"
    return (listing(names), f"if the rows are votes, {fix}") if names else None


def _one_utterance(table: Table, places: list[Place], rows: dict[Place, Utterance], has_raters: bool) -> bool:
    """Whether the rows agree in all but the judgement. Where raters are named, they must."""
    differing = [role for role in ("speaker", "split", "corpus") if len({getattr(rows[at], role) for at in places}) > 1]
    if differing and has_raters:
        table.fault(places[0], f"The raters' rows of one utterance differ in the {listing(differing)}")
    return not differing


def _require_one_speaker(table: Table, speakers: list[set[str | None]], utterances: int) -> None:
    """Refuse a speaker column that seems to name raters, as `participant` does in a listening test."""
    heading = table.roles.get("speaker")
    require(
        sum(len(names) > 1 for names in speakers) <= max(2, utterances / 2),
        f"In {table.file}, most recordings are listed with several values of '{heading}'. If these are raters, add "
        f"'data.columns.rater={heading}'. If they speak in turn, give each turn its start and end. "
        "data.columns.rater=false uses every row.",
    )


def _combined(first: Utterance, rows: list[Utterance]) -> Utterance:
    if len(rows) == 1:
        return first
    votes = tuple(vote for row in rows for vote in row.votes or [row.label] if vote and vote not in NO_VOTE)
    each_rating = tuple(own for row in rows for own in row.each_rating or [row.ratings] if own)
    extras = {name: cell for name, cell in first.extras.items() if all(row.extras.get(name) == cell for row in rows)}
    label = votes[0] if votes else None
    ratings = mean_ratings(each_rating)
    return replace(first, label=label, votes=votes, ratings=ratings, each_rating=each_rating, extras=extras)
