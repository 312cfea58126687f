"""The one spelling of text that differs only in how it was typed."""

import functools
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from emotion.errors import listing, require

#: A terminal's colours, NULs, soft hyphens, zero-width spaces and marks of direction, which come with pasted text.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0\u00ad\u200b\u200e\u200f\u2060\ufeff]")


@functools.lru_cache(maxsize=4096)
def uniform(name: str) -> str:
    """The one spelling of names that differ only in letter case, spacing or Unicode form."""
    lower = _INVISIBLE.sub("", unicodedata.normalize("NFKC", name)).lower()
    return " ".join(unicodedata.normalize("NFC", lower).split())


def unaccented(name: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))


def names_in(value: Any, setting: str) -> list[str]:
    """A setting that holds no name, one, or a list of them. YAML reads a name such as 1 as a number."""
    if value is None:
        return []
    values = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    require(
        all(isinstance(name, str | int | float) for name in values),
        f"data.{setting} takes a name or a list of names, such as [one,two], not {value!r}.",
    )
    return [uniform(str(name)) for name in values]


def grouped(names: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    """The distinct names that have each key, shortest first."""
    groups: dict[Hashable, list[str]] = {}
    for name in sorted(set(names), key=lambda name: (len(name), name)):
        groups.setdefault(key(name), []).append(name)
    return groups


def joined_notes(groups: Iterable[list[str]], noun: str) -> list[str]:
    """A note that lists the spellings that count as one, if there are any."""
    joined = [" = ".join(f"'{name}'" for name in group) for group in groups if len(group) > 1]
    return [f"Read as one {noun}: {listing(joined, 30)}."] if joined else []
