"""Gives each label one spelling, and merges, keeps and drops labels."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from emotion.data.label_checks import number_or_text, require_class_labels
from emotion.data.manifest import Manifest
from emotion.data.speakers import name_speakers
from emotion.data.spelling import grouped, joined_notes, names_in, uniform
from emotion.errors import listing, require


def relabel(
    manifest: Manifest, keep: Any = None, drop: Any = None, merge: Any = None, distinct: Any = None
) -> Manifest:
    """Give labels and speakers one spelling each, and merge. `keep` and `drop` then name the merged labels."""
    apart, merges = names_in(distinct, "distinct"), _merges(merge)
    names = {*map(uniform, manifest.labels + manifest.speakers), *merges.values()}
    for name in apart:
        require(name in names or name == "all", f"data.distinct names '{name}', which is no label and no speaker.")
    manifest = name_speakers(manifest, apart)

    def key(name: str) -> object:
        return name if name in apart else number_or_text(name)

    groups = grouped(map(uniform, manifest.labels), key)

    def spelt(name: str) -> str:
        return groups.get(key(name), [name])[0]

    renamed = {label: spelt(uniform(label)) for label in manifest.labels}
    merges = {spelt(old): new for old, new in merges.items()}
    _require_known(merges, renamed.values(), "merge")
    renamed = {label: spelt(merges.get(name, name)) for label, name in renamed.items()}

    kept, dropped = list(map(spelt, names_in(keep, "keep"))), list(map(spelt, names_in(drop, "drop")))
    _require_known(kept, renamed.values(), "keep")
    _require_known(dropped, renamed.values(), "drop")
    wanted = set(kept or renamed.values()) - set(dropped)

    utterances = []
    for utterance in manifest.utterances:
        label = utterance.label and renamed[utterance.label]
        if label is None or label in wanted:
            utterances.append(utterance if label == utterance.label else replace(utterance, label=label))
    require(utterances, "data.keep and data.drop leave no utterances.")
    require_class_labels(Counter(each.label for each in utterances if each.label), merges, apart)
    notes = (*manifest.notes, *joined_notes(groups.values(), "label"))
    return replace(manifest, utterances=tuple(utterances), notes=notes)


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
