"""Makes labels and speakers uniform, and merges, keeps and drops labels."""

import functools
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from emotion.data.manifest import Manifest
from emotion.errors import listing, require

#: Soft hyphens, zero-width spaces and marks of direction, which come along when text is pasted.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


@functools.lru_cache(maxsize=4096)
def uniform(name: str) -> str:
    """The one spelling of names that differ only in letter case, spacing or Unicode form."""
    lower = unicodedata.normalize("NFKC", name).translate(_INVISIBLE).lower()
    return " ".join(unicodedata.normalize("NFC", lower).split())


def names_in(value: Any, setting: str) -> list[str]:
    """A setting that holds no name, one, or a list of them. YAML reads a name such as 1 as a number."""
    if value is None:
        return []
    values = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    require(
        all(isinstance(name, str | int | float) for name in values),
        f"data.{setting} takes a name or a list of names, such as [anger,fear], not {value!r}.",
    )
    return [uniform(str(name)) for name in values]


def relabel(manifest: Manifest, keep: Any = None, drop: Any = None, merge: Any = None) -> Manifest:
    """Merge first; `keep` and `drop` then name the merged labels."""
    renamed = {label: uniform(label) for label in manifest.labels}
    merges = _merges(merge)
    _require_known(merges, renamed.values(), "merge")
    renamed = {label: merges.get(name, name) for label, name in renamed.items()}

    kept, dropped = names_in(keep, "keep"), names_in(drop, "drop")
    _require_known(kept, renamed.values(), "keep")
    _require_known(dropped, renamed.values(), "drop")
    wanted = set(kept or renamed.values()) - set(dropped)

    utterances = []
    for utterance in manifest.utterances:
        label = utterance.label and renamed[utterance.label]
        speaker = utterance.speaker and uniform(utterance.speaker)
        if label is None or label in wanted:
            unchanged = (label, speaker) == (utterance.label, utterance.speaker)
            utterances.append(utterance if unchanged else replace(utterance, label=label, speaker=speaker))
    require(utterances, "data.keep and data.drop leave no utterances.")
    folds = tuple(tuple(map(uniform, fold)) for fold in manifest.speaker_folds)
    return replace(manifest, utterances=tuple(utterances), speaker_folds=folds)


def _merges(merge: Any) -> dict[str, str]:
    usage = f"data.merge takes pairs of an old and a new label, such as [calm:neutral,boredom:neutral], not {merge!r}."
    if isinstance(merge, Mapping):
        pairs = [names_in([old, *names_in(new, "merge")], "merge") for old, new in merge.items()]
    else:
        require(isinstance(merge, str | Sequence | None), usage)
        items = [merge] if isinstance(merge, str) else merge or []
        require(all(isinstance(item, str) for item in items), usage)
        pairs = [names_in(item.split(":"), "merge") for item in items]
    require(all(len(pair) == 2 and all(pair) for pair in pairs), usage)
    merges: dict[str, str] = {}
    for old, new in pairs:
        require(merges.setdefault(old, new) == new, f"data.merge gives '{old}' two new labels.")
    for old, new in merges.items():
        require(
            merges.get(new, new) == new,
            f"data.merge turns '{old}' into '{new}', which it renames too. Give each label its final name.",
        )
    return merges


def _require_known(names: Collection[str], labels: Collection[str], setting: str) -> None:
    known = f"Their labels are: {listing(sorted(set(labels)), 30)}." if labels else "They have no labels."
    for name in names:
        require(name in labels, f"data.{setting} names the label '{name}', which the data lack. {known}")
