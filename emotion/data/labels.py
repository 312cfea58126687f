"""Gives each label one spelling, and merges, keeps and drops labels."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from emotion.data.corpora import corpora_of_labels, name_speakers_by_corpus
from emotion.data.label_checks import number_or_text, require_class_labels, twin_labels
from emotion.data.manifest import Manifest, Utterance
from emotion.data.spelling import grouped, joined_notes, names_in, uniform
from emotion.data.votes import tie_notes, with_majority_labels
from emotion.errors import listing, require


def relabel(
    manifest: Manifest,
    keep: Any = None,
    drop: Any = None,
    merge: Any = None,
    distinct: Any = None,
    shared_speakers: Any = None,
    as_classes: bool = True,
) -> Manifest:
    """Give labels and speakers one spelling each and select labels. With `as_classes`, the labels must be classes."""
    apart, merges = names_in(distinct, "distinct"), _merges(merge)
    names = {*map(uniform, [*_labels_and_votes(manifest), *manifest.speakers]), *merges.values()}
    for name in apart:
        require(name in names or name == "all", f"data.distinct names '{name}', which is no label and no speaker.")
    manifest = name_speakers_by_corpus(manifest, apart, shared_speakers)
    selected = select_labels(manifest, keep, drop, merge, apart)
    if not as_classes:
        return replace(selected, notes=manifest.notes)
    counts = Counter(name for each in selected.utterances for name in each.votes or [each.label] if name)
    require_class_labels(counts, merges, apart)
    return replace(selected, notes=(*selected.notes, *tie_notes(selected.utterances)))


def select_labels(manifest: Manifest, keep: Any, drop: Any, merge: Any, apart: Collection[str]) -> Manifest:
    """Merge labels and votes, and count the votes. `keep` and `drop` then name the merged labels."""
    labels, merges = _labels_and_votes(manifest), _merges(merge)
    forms = _forms_across_corpora(manifest, apart, merges)

    def key(name: str) -> object:
        return name if name in apart else number_or_text(forms.get(name, name))

    groups = grouped(map(uniform, labels), key)

    def spelt(name: str) -> str:
        first = groups.get(key(name), [name])[0]
        return forms.get(first, first)

    renamed = {label: spelt(uniform(label)) for label in labels}
    merges = {spelt(old): new for old, new in merges.items()}
    _require_known(merges, renamed.values(), "merge")
    renamed = {label: spelt(merges.get(name, name)) for label, name in renamed.items()}

    kept, dropped = list(map(spelt, names_in(keep, "keep"))), list(map(spelt, names_in(drop, "drop")))
    _require_known(kept, renamed.values(), "keep")
    _require_known(dropped, renamed.values(), "drop")
    wanted = set(kept or renamed.values()) - set(dropped)

    def merged(each: Utterance) -> Utterance:
        if each.votes:
            return replace(each, votes=tuple(renamed[vote] for vote in each.votes))
        return replace(each, label=renamed[each.label]) if each.label and renamed[each.label] != each.label else each

    # Counting comes first, so that an utterance never takes a minority's label because the majority's was dropped.
    utterances = tuple(
        each if wanted.issuperset(each.votes) else replace(each, votes=tuple(filter(wanted.__contains__, each.votes)))
        for each in with_majority_labels([*map(merged, manifest.utterances)])
        if each.label in wanted or (each.label is None and not kept)
    )
    require(utterances, "data.keep and data.drop leave no utterances.")
    return replace(manifest, utterances=utterances, notes=(*manifest.notes, *joined_notes(groups.values(), "label")))


def _labels_and_votes(manifest: Manifest) -> set[str]:
    return {*manifest.labels, *(vote for each in manifest.utterances for vote in each.votes)}


def _forms_across_corpora(manifest: Manifest, apart: Collection[str], merges: Mapping[str, str]) -> dict[str, str]:
    """`angry` to `anger`, where no corpus has both and the user has not said otherwise."""
    owners: dict[str, set[str]] = {}
    for label, corpora in corpora_of_labels(manifest.utterances).items():
        owners.setdefault(uniform(label), set()).update(corpora)
    twins = twin_labels(sorted(label for label in owners if label not in apart and "all" not in apart))
    return {old: new for old, new in twins.items() if not owners[old] & owners[new] and merges.get(new) != old}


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
