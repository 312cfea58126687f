"""What differs when the data hold several corpora: their speakers' names and their sets of labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from emotion.data.manifest import Manifest, Utterance
from emotion.data.speakers import name_speakers, speaker_key
from emotion.data.spelling import names_in, uniform
from emotion.errors import listing, require


def name_speakers_by_corpus(manifest: Manifest, distinct: Collection[str], shared_speakers: Any) -> Manifest:
    """Speakers as `emodb/03`. `shared_speakers` is true, or lists the corpora in which one name is one person."""
    corpora = manifest.corpora
    sharing = [] if isinstance(shared_speakers, bool) else names_in(shared_speakers, "shared_speakers")
    for name in sharing:
        known = f"The corpora are: {listing(corpora) or 'only one'}."
        require(name in map(uniform, corpora), f"data.shared_speakers names '{name}', which is no corpus. {known}")
    require(
        len(set(sharing)) != 1 or len(corpora) < 2,
        "data.shared_speakers names only one corpus. List all those in which one name is one person, as in "
        f"'data.shared_speakers=[{','.join(corpora[:2])}]'.",
    )
    if len(corpora) < 2 or shared_speakers is True:
        return name_speakers(manifest, distinct)

    members = defaultdict(list)
    for index, each in enumerate(manifest.utterances):
        members["+".join(sorted(sharing)) if uniform(each.corpus or "") in sharing else each.corpus].append(index)
    utterances, notes, names = list(manifest.utterances), list(manifest.notes), []
    for prefix, indices in members.items():
        part = name_speakers(Manifest(manifest.name, tuple(utterances[index] for index in indices)), distinct)
        for index, each in zip(indices, part.utterances, strict=True):
            utterances[index] = replace(each, speaker=each.speaker and f"{prefix}/{each.speaker}")
        notes += [f"{prefix}: {note}" for note in part.notes]
        names += part.speakers
    counts = Counter(map(speaker_key, names))
    if repeated := sorted({name for name in names if counts[speaker_key(name)] > 1}):
        notes.append(
            f"These speakers' names occur in several corpora, and count as different people: {listing(repeated, 6)}. "
            "protocol=speakers tests each name in one fold. For protocol=corpora, add data.shared_speakers=true if "
            "they are the same people."
        )
    return replace(manifest, utterances=tuple(utterances), notes=tuple(notes))


def corpora_of_labels(utterances: Iterable[Utterance]) -> dict[str, set[str]]:
    """The corpora that have each label."""
    found = defaultdict(set)
    for each in utterances:
        if each.label is not None and each.corpus is not None:
            found[each.label].add(each.corpus)
    return dict(found)


def unshared_labels(utterances: Iterable[Utterance]) -> Iterator[str]:
    """A caution, if some corpora lack a label."""
    owners = corpora_of_labels(utterances)
    corpora = set().union(*owners.values())
    shared = sorted(label for label, own in owners.items() if own == corpora)
    if others := [f"'{label}' ({listing(sorted(own), 4)})" for label, own in sorted(owners.items()) if own != corpora]:
        keep = f", or use only the shared ones with 'data.keep=[{','.join(shared)}]'" if len(shared) > 1 else ""
        yield (
            f"Only some corpora have {listing(others)}. A model can tell such a class by its corpus's sound, and score "
            f"too well. Join labels that mean the same with data.merge{keep}."
        )
