"""Finds the column that plays each role in a table, by its usual headings or by the one that the user names."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, product
from typing import Any

from emotion.data.speakers import SPEAKER_WORDS
from emotion.data.spelling import uniform
from emotion.data.split_names import splits_named
from emotion.data.tables.ratings import rating_headings
from emotion.data.tables.table import Table
from emotion.data.tables.times import UNITS, first_times
from emotion.errors import listing, require

#: `data.columns`: for a role, its heading, None for the usual ones, or False to ignore its column. The label
#: may have a list of headings, and `ratings` is what `rating_headings` takes.
Choices = dict[str, Any]


def _with_units(*names: str) -> list[str]:
    forms = product(UNITS, names, ("{}", "{}time", "time{}"), ("", "in"))
    return [form.format(name) + link + unit for unit, name, form, link in forms if unit or not link]


_AUDIO = [kind + ending for kind in ("audio", "wav") for ending in ("", "path", "file", "filepath", "filename")]
_RATERS = ("rater", "annotator", "listener", "judge", "coder", "labeler", "labeller", "evaluator", "worker")
_CHANNELS = ("channel", "audiochannel", "speakerchannel", "chan", "chnl", "ch")
#: Headings of a split that may also mean something else, so that their cells decide.
_MAYBE_SPLIT = re.compile(r".*(split|set|partition).*|part|fold|usage|phase")
#: The keys of each role's usual headings. Where a table has several, the earliest counts.
ROLES = {
    "path": ["path", "file", "filepath", "filename", "audiofile", "audio", "recording", *_AUDIO],
    "label": ["label", "emotion", "emotionlabel", "class", "emo", "emoclass"],
    "speaker": [name + ending for name in SPEAKER_WORDS for ending in ("", "id", "name")],
    "split": ["split"],
    "corpus": ["corpus", "corpusid", "corpusname"],
    "rater": [name + ending for name in _RATERS for ending in ("", "id", "name")],
    "channel": [name + ending for name in _CHANNELS for ending in ("", "id", "idx", "index", "no", "num", "number")],
    "start": _with_units("start", "begin", "beginning", "onset"),
    "end": _with_units("end", "stop"),
    "duration": _with_units("duration", "dur", "length"),
}
_KNOWN = frozenset().union(*ROLES.values())
#: Any start, such as segment_start or tmin. Its end or duration has the same prefix.
_START = re.compile(rf"(?P<prefix>.*?)(time)?(start|beg(in)?|onset|from|^[tx]min)(time)?(in)?({'|'.join(UNITS)})")


def key(heading: str) -> str:
    """A heading without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, uniform(heading[:200]))) or uniform(heading[:200])


def known_keys(cells: list[str], choices: Choices) -> list[str]:
    """The keys of those cells that are headings of a role, if one is that of the paths."""
    given = {key(name) for role, choice in choices.items() for name in _named(role, choice)}
    keys = [name for name in map(key, cells) if name in _KNOWN or name in given or _START.fullmatch(name)]
    return keys if set(keys).intersection([*map(key, _named("path", choices.get("path")))] or ROLES["path"]) else []


def _named(role: str, choice: Any) -> list[str]:
    """The headings that the user names for a role."""
    if role == "ratings":
        return [heading for headings in rating_headings(choice).values() for heading in headings]
    if role == "label" and isinstance(choice, list | tuple):
        return [str(heading) for heading in choice]
    return [] if choice is None or choice is False else [str(choice)]


def find_roles(table: Table, choices: Choices) -> None:
    def claim(role: str, keys: Iterable[str]) -> None:
        if choices.get(role) is not False and (found := next(filter(None, map(table.ignored().get, keys)), None)):
            table.roles.setdefault(role, found)

    def heading(name: str) -> str:
        columns = listing(table.headings.values(), 30)
        require(key(name) in table.headings, f"{table.file} has no column '{name}'. Its columns are: {columns}.")
        return table.headings[key(name)]

    named = {role: [*map(heading, _named(role, choice))] for role, choice in choices.items()}
    twice = [name for name, count in Counter(chain(*named.values())).items() if count > 1]
    require(not twice, f"data.columns names the column '{listing(twice)}' twice.")
    table.ratings = {name: [*map(heading, own)] for name, own in rating_headings(choices.get("ratings")).items()}
    table.roles = {role: own[0] for role, own in named.items() if role != "ratings" and len(own) == 1}
    if len(named.get("label", ())) > 1:
        table.votes, choices = named["label"], choices | {"label": False}
    for role, keys in ROLES.items():
        claim(role, keys)
    splits = [key for key, name in table.ignored().items() if _MAYBE_SPLIT.fullmatch(key) and _is_split(table, name)]
    claim("split", splits if len(splits) == 1 else ())
    if choices.get("speaker") is None:
        _require_no_other_speaker(table)
    starts = [key for key, name in table.ignored().items() if _START.fullmatch(key) and first_times(table.column(name))]
    # An offset ends what an onset began. Without one, it is how far into the file the cut begins.
    claim("start", starts if len(starts) == 1 else _with_units("offset"))
    if "start" in table.roles:
        prefix = start["prefix"] if (start := _START.fullmatch(key(table.roles["start"]))) else ""
        claim("end", (prefix + name for name in _with_units("end", "stop", "offset", "to", "tmax", "xmax")))
        claim("duration", (prefix + name for name in ROLES["duration"]))


def _is_split(table: Table, heading: str) -> bool:
    cells = [cell for _, cell in table.column(heading)]
    return len(cells) == len(table.rows) and splits_named(cells).keys() == set(cells)


def _require_no_other_speaker(table: Table) -> None:
    """Refuse a table in which the speaker is ambiguous: beside an `actor`, a `participant` may be the listener."""
    heading = table.roles.get("speaker", "")
    actor = next(filter(None, map(table.ignored().get, ("actor", "actorid", "actorname"))), None)
    if actor and key(heading).startswith(("participant", "subject")):
        pairs = {(row.get(actor), row.get(heading)) for row in table.rows.values() if actor in row}
        require(
            len(pairs) == len(dict(pairs)),
            f"In {table.file}, either '{heading}' or '{actor}' may be who speaks. Say which, as in "
            f"'data.columns.speaker={actor}'.",
        )


def which_is_which(header: Iterable[str]) -> str:
    settings = "data.columns.path=NAME data.columns.label=NAME data.columns.speaker=NAME"
    return f"The columns are: {listing([name[:40] for name in header if name], 30)}. Say which is which: {settings}."
