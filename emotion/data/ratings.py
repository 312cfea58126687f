"""Numeric ratings, such as arousal and valence: the raters' mean, and the utterances that a ratings run can use."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from emotion.data.manifest import Manifest, Utterance
from emotion.data.spelling import names_in, uniform
from emotion.errors import listing, require

NAME_THEM = "Name a table's numeric columns, as in 'data.columns.ratings=[arousal,valence]'."
UNUSED = "data.columns.ratings has no effect on this run. To learn ratings, train with target=ratings."


def mean_ratings(each_rating: Sequence[Sequence[float]]) -> tuple[float, ...]:
    """The mean of [raters, ratings] over the raters who gave each rating, or NaN if none did."""
    given = ([value for value in values if not math.isnan(value)] for values in zip(*each_rating, strict=True))
    return tuple(math.fsum(values) / len(values) if values else math.nan for values in given)


def is_rated(utterance: Utterance) -> bool:
    return bool(utterance.ratings) and not any(map(math.isnan, utterance.ratings))


def with_ratings(manifest: Manifest, names: Sequence[str]) -> Manifest:
    """The manifest with only these of its ratings, in this order."""
    if tuple(names) == manifest.ratings:
        return manifest
    own = [uniform(name) for name in manifest.ratings]
    for name in names:
        require(uniform(name) in own, f"{manifest.name} has no rating '{name}'. It has: {listing(own) or 'none'}.")
    places = [own.index(uniform(name)) for name in names]

    def narrowed(utterance: Utterance) -> Utterance:
        mean, *each = (tuple(row[place] for place in places) for row in (utterance.ratings, *utterance.each_rating))
        return replace(utterance, ratings=mean, each_rating=tuple(each) if places else ())

    return replace(manifest, utterances=tuple(map(narrowed, manifest.utterances)), ratings=tuple(names))


def chosen_ratings(manifest: Manifest, columns: Mapping[str, Any] | None) -> Manifest:
    """A recipe's manifest with the ratings that `data.columns.ratings` names, or with all."""
    columns = columns or {}
    require(
        isinstance(columns, Mapping) and columns.keys() <= {"ratings"},
        f"Of data.columns, {manifest.name} takes only data.columns.ratings.",
    )
    names = names_in(columns.get("ratings") or None, "columns.ratings")
    return with_ratings(manifest, list(dict.fromkeys(names)) or manifest.ratings)


def for_ratings_run(manifest: Manifest) -> Manifest:
    """Set aside the utterances that lack a rating, and make the labels an extra column, from which nothing learns."""
    require(manifest.ratings, f"target=ratings needs ratings, and {manifest.name} gives none. {NAME_THEM}")
    rated = tuple(
        replace(each, label=None, votes=(), extras={"label": each.label, **each.extras} if each.label else each.extras)
        for each in manifest.utterances
        if is_rated(each)
    )
    require(rated, f"No utterance has all of the ratings {listing(manifest.ratings)}.")
    for place, name in enumerate(manifest.ratings):
        require(
            len(rated) == 1 or any(each.ratings[place] != rated[0].ratings[place] for each in rated),
            f"The rating '{name}' is {rated[0].ratings[place]:g} for every utterance, so it cannot be learned or "
            "scored. Leave it out of data.columns.ratings.",
        )
    unrated = tuple(each for each in manifest.utterances if not is_rated(each))
    return replace(manifest, utterances=rated, unlabelled=unrated, for_ratings=True)
