"""The voices of a corpus, which are fewer than its names if some audio was copied under another name."""

from collections import Counter

from emotion.data.manifest import Manifest
from emotion.data.overlaps import Overlaps, union_find


def voices(manifest: Manifest, overlaps: Overlaps) -> list[str | None]:
    """Each utterance's speaker, under one name for each voice.

    Two names are one voice if most of the utterances of one are copies of the other's. If that would leave a single
    voice, the copies say nothing about who is who, and the names stay apart.
    """
    utterances, names = manifest.utterances, manifest.speakers
    speakers = [utterance.speaker for utterance in utterances]
    cuts = [(each.start or 0, each.end, each.channel) for each in utterances]
    copied = {
        (index, speakers[other])
        for pair in overlaps.copies.tolist()
        for index, other in (pair, pair[::-1])
        # Turns that overlap within one file are those of two people.
        if None not in (speakers[index], speakers[other])
        and (utterances[index].path != utterances[other].path or cuts[index] == cuts[other])
    }
    sizes, shared = Counter(speakers), Counter((speakers[index], other) for index, other in copied)
    places = {name: place for place, name in enumerate(names)}
    aliases = [(places[other], places[own], 0.0) for (own, other), count in shared.items() if 2 * count > sizes[own]]
    roots = union_find(len(names), sorted(aliases))[0]
    if len(set(roots)) < 2:
        return speakers
    return [None if name is None else names[roots[places[name]]] for name in speakers]
