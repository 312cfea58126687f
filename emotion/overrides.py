"""Rewrites overrides from the form that users type to the one that Hydra's grammar needs, and back."""

import os
import re
from collections.abc import Sequence

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Quote, QuotedString

from emotion.errors import require

_PATH_KEYS = {
    "data.path",
    "data.root",
    "augment.noise",
    "augment.rooms",
    "cache_dir",
    "model_path",
    "start_from",
    "frontend.name",
    "hydra.run.dir",
    "hydra.sweep.dir",
}
#: Hydra would merge a list of these, and the last would silently win.
_ONE_CHOICE = {"frontend", "model", "augment", "protocol", "optimizer"}
_LABEL_KEYS = {
    "data.keep",
    "data.drop",
    "data.merge",
    "data.distinct",
    "data.sheet",
    "report.by",
    "data.columns.ratings",
}
#: These take one value or a list.
_LIST_KEYS = {"data.columns.label", "data.shared_speakers"}
_LIST = re.compile(r"\[([^][]+)\]")
_CORPUS_LIST = re.compile(r"\[[^]]*\]|[\w-]+\+[\w+-]*")
_NAME_KEYS = re.compile(r"data\.(name|columns\.\w+)")


def quote_text(overrides: Sequence[str], sweeping: bool = False) -> list[str]:
    """Quote paths, labels, headings and text that is not ASCII, which Hydra's grammar would refuse or misread.

    A value that is quoted already or holds an interpolation is left to Hydra.
    """
    return [_quote(override, sweeping) for override in overrides]


def _quote(override: str, sweeping: bool) -> str:
    key, _, value = override.partition("=")
    name = re.sub(r"^data\.corpora\.[^.]+\.(data\.)?", "data.", key.lstrip("+"))
    if name == "data" and re.search(r"[\[+]", value):
        return f"{key}={_CORPUS_LIST.sub(_store_corpora, value)}"
    require(
        not (name in _ONE_CHOICE and re.fullmatch(r"\[[^]]*,[^]]*\]", value)),
        f"A run takes one {name}. To try each in turn, add -m and write {name}={value.strip('[]')}.",
    )
    is_list = name in _LABEL_KEYS or (name in _LIST_KEYS and value.startswith("["))
    is_path, is_name = name in _PATH_KEYS, _NAME_KEYS.fullmatch(name)

    def quoted(text: str) -> str:
        if text == "null" and name == "start_from":
            return text
        if is_name and text.lower() in ("null", "false"):
            return text
        return QuotedString(os.path.expanduser(text) if is_path else text, Quote.single).with_quotes()  # noqa: PTH111

    def items(text: str) -> str:
        return ",".join(quoted(item.strip()) for item in text.split(","))

    is_one_text = (is_path or is_name) and not (sweeping or is_list)
    has_quotes = re.match(r"\[?['\"]", value) or (not is_one_text and re.search(r",\s*['\"]", value))
    if key.startswith("-") or value in ("", "null", "[]") or has_quotes or "${" in value:
        return override
    if is_list and value[0] in "[{":
        typed_with_quotes = re.search(r"[\[:]\s*['\"]", value)
        return override if typed_with_quotes else key + "=" + _LIST.sub(lambda found: f"[{items(found[1])}]", value)
    if is_list:
        return f"{key}={items(value)}" if sweeping or "," not in value else f"{key}=[{items(value)}]"
    if not (is_path or is_name) and (value.isascii() or value[0] in "[{"):
        return override
    return f"{key}={items(value) if sweeping and not os.path.exists(value) else quoted(value)}"  # noqa: PTH110


def _store_corpora(found: re.Match[str]) -> str:
    """Give Hydra a config that holds each corpus of a list under `data.corpora`, and return its name, `a+b`.

    Hydra would merge the list itself. As one option, it can be swept over.
    """
    names = [name for part in re.split(r"[,+]", found[0].strip("[]")) if (name := part.strip(" '\""))]
    require(
        names and len(set(names)) == len(names) and all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in names),
        f"A list of corpora names each one's config once, as in 'data=[emodb,ravdess]', not {found[0]}.",
    )
    option = "+".join(names) + "+" * (len(names) == 1)
    defaults = ["several", *({f"/data@corpora.{name}": name} for name in names), "_self_"]
    ConfigStore.instance().store(option, {"defaults": defaults}, group="data")
    return option


def as_typed(override: str) -> str:
    """An override as a user would type it: without the quotes that `quote_text` adds, and with corpora as a list."""
    if override.startswith("data=") and "+" in override:
        return f"data=[{override.removeprefix('data=').strip('+').replace('+', ',')}]"
    plain = override.replace("'", "")
    return plain if quote_text([plain]) == [override] else override
