"""What a table's headings say: which column is which, and in what unit its times are."""

import itertools
import re

from emotion.data.labels import uniform
from emotion.errors import listing

#: How many of each unit make a second. Units with `None` are recognised only to be refused.
UNITS: dict[str, int | None] = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("mmss", "minsec", "hmmss", "hhmmss", "hhmmssms", "ssms", "ssmsec"), 1),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisec", "millisecond", "milliseconds"), 1000),
    **dict.fromkeys(("min", "mins", "minute", "minutes", "hours", "us", "μs", "microseconds", "ns")),
    **dict.fromkeys(("sample", "samples", "frame", "frames")),
}
TIMES = {
    "start": ("start", "begin", "beginning", "onset"),
    "end": ("end", "stop", "offset"),
    "duration": ("duration", "dur", "length"),
}


def _with_units(names: tuple[str, ...]) -> dict[str, str]:
    forms = itertools.product(UNITS, names, ("{}", "{}time", "time{}"), ("", "in"))
    return {form.format(name) + link + unit: unit for unit, name, form, link in forms if unit or not link}


_TIME_KEYS = {role: _with_units(names) for role, names in TIMES.items()}
OFFSETS = _with_units(("offset",))
_SPEAKERS = ("speaker", "participant", "subject", "actor")
#: The keys of each column's usual headings. Where a table has several, the earliest counts.
COLUMNS = {
    "path": ["path", "file", "filepath", "filename", "audiofile", "audio", "recording"],
    "label": ["label", "emotion", "emotionlabel", "class"],
    "speaker": [name + ending for name in _SPEAKERS for ending in ("", "id", "name")],
    "split": ["split"],
    **{role: list(keys) for role, keys in _TIME_KEYS.items()},
}


def key(heading: str) -> str:
    """A heading without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, uniform(heading[:200]))) or uniform(heading[:200])


def which_is_which(header: list[str], *roles: str) -> str:
    """Advice for a table in which the columns of these roles were not all found."""
    settings = " ".join(f"data.columns.{role}=NAME" for role in roles)
    names = listing([heading[:40] for heading in header if heading], 30)
    return f"The table's columns are: {names}. Say which is which with {settings}."


def unit(heading: str) -> str:
    """The one of `UNITS` in which a heading ends."""
    words = _words(heading)
    endings = ("".join(words[index:]) for index in range(len(words)))
    usual = (units[key(heading)] for units in _TIME_KEYS.values() if key(heading) in units)
    return next((ending for ending in itertools.chain(usual, endings) if ending in UNITS), "")


def suggests_time(heading: str) -> bool:
    return not {"time", "from", "to", "sec", "seconds", "ms"}.union(*TIMES.values()).isdisjoint(_words(heading))


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", uniform(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200])))
