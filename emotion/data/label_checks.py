"""Refuses labels that are not classes: ratings, lists, missing values, and two words for one emotion."""

import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from difflib import get_close_matches

from emotion.data.spelling import grouped, unaccented
from emotion.errors import listing, require

RATINGS_ADVICE = "To predict ratings, use target=ratings 'data.columns.ratings=[arousal,valence]' with your headings."
#: More distinct numbers than these are ratings: where some have fractions, and where all are whole.
MOST_FRACTIONS, MOST_WHOLE_NUMBERS = 10, 30
MISSING = {"nan", "n/a", "<na>", "null"}
#: Typed for no label, unless there is a plus: then the classes are signs.
_MARKS = {"-", "--", "?", "."}

#: JSON, or a list or a dict as Python prints it. A tag such as [laughter] is neither.
_STRUCTURED = re.compile(r"""[\[{] ?[\[{"']|\[\]$|\[[^]]*,.*\]$""")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]\d{1,3})?")
#: The usual name of each emotion, with those of its forms that `_ENDING` does not cover.
_EMOTIONS = {
    "anger": ("angry", "angriness", "ang"),
    "anxiety": ("anx",),
    "boredom": ("bor",),
    "contempt": ("contemptuous",),
    "disgust": ("dis",),
    "excitement": ("exc",),
    "fear": ("fea", "afraid"),
    "frustration": ("fru",),
    "happiness": ("happy", "hap"),
    "negative": ("neg",),
    "neutral": ("neu", "neut"),
    "positive": ("pos",),
    "pride": ("proud",),
    "relief": ("relieved",),
    "sadness": ("sad",),
    "shame": ("ashamed",),
    "surprise": ("surprised", "sur"),
}
_USUAL = {form: name for name, forms in _EMOTIONS.items() for form in (name, *forms)}
_EMOTION = re.compile(
    "ang(er|ry)?|bored(om)?|calm|disgust(ed)?|fear(ful)?|hap(py|piness)?|joy|neu(tral)?|sad(ness)?|surprised?"
    "|positive|negative"
)
#: What turns a noun into its adjective or its plural, and back: bored and boredom, anxious and anxiety.
_ENDING = re.compile(r"(?<=\w{3})(i?ness|e?ment|e?dom|i?ed|ful|ous|ety|ity|ion|ance|e|y|(?<![su])s)$")


def number_or_text(label: str) -> Decimal | str:
    """The label as a number if it is one, so that 1, 01 and 1.0 are equal."""
    return Decimal(label.replace(",", ".")) if _NUMBER.fullmatch(label) else label


def is_neutral(label: str) -> bool:
    return _USUAL.get(label.casefold()) == "neutral"


def require_class_labels(counts: Counter[str], merges: dict[str, str], distinct: Collection[str]) -> None:
    """`merges` are the user's own, which the advice repeats. The labels in `distinct` are classes as they stand."""
    if "all" in distinct:
        return
    structured = next(filter(_STRUCTURED.match, counts), "")
    require(
        not structured,
        f"The labels hold JSON or lists, as Label Studio's exports do: {structured[:60]}. Convert the table to one "
        "with a row for each utterance: path, a plain label, speaker, start, end.",
    )
    require(
        not _are_ratings(counts),
        f"The labels are {len(counts):,} different numbers, such as {listing(list(counts)[:3])}, so they are ratings "
        f"rather than classes. {RATINGS_ADVICE} If they are classes, add data.distinct=all.",
    )
    labels = [label for label in counts if label not in distinct]
    missing = ",".join(sorted((MISSING if "+" in counts else MISSING | _MARKS).intersection(labels)))
    require(
        not missing,
        f"The label '{missing}' stands for a missing value. Leave those utterances out with 'data.drop=[{missing}]' "
        f"or, if it is a class, add 'data.distinct=[{','.join([*distinct, missing])}]'.",
    )
    twins = twin_labels(labels)
    merged = {old: twins.get(new, new) for old, new in merges.items()} | twins
    require(
        not twins,
        f"These labels seem to name one class: {listing([f'{old!r} and {new!r}' for old, new in twins.items()])}. "
        f"Join them with 'data.merge=[{','.join(f'{old}:{new}' for old, new in merged.items() if old != new)}]' or, "
        f"if they are different classes, add 'data.distinct=[{','.join([*distinct, *twins])}]'.",
    )


def _are_ratings(counts: Counter[str]) -> bool:
    numbers = [number for number in map(number_or_text, counts) if isinstance(number, Decimal)]
    if 2 * len(numbers) <= len(counts):
        return False
    if all(number == number.to_integral_value() for number in numbers):
        return len(numbers) > MOST_WHOLE_NUMBERS
    # In a small table, ratings show by hardly ever repeating.
    return len(numbers) > min(MOST_FRACTIONS, max(4, counts.total() // 2))


def swapped_emotions(speakers: Collection[str], labels: Collection[str]) -> list[str]:
    """The speakers who are named like emotions, if there are several, and more than there are such labels."""
    emotions = sorted(name for name in speakers if _EMOTION.fullmatch(name.rpartition("/")[2]))
    return emotions if len(emotions) > max(1, sum(map(bool, map(_EMOTION.fullmatch, labels)))) else []


def twin_labels(labels: list[str]) -> dict[str, str]:
    """A map from each label that is another form or a misspelling of another label to that other label."""
    emotions = [label for label in labels if label in _USUAL]

    def corrected(label: str) -> str:
        near = [name for name in emotions if name[0] == label[0] and abs(len(name) - len(label)) <= 1]
        return next(iter(get_close_matches(label, near, n=1, cutoff=0.85)), label) if label.isalpha() else label

    twins: dict[str, str] = {}
    for group in grouped(labels, lambda label: _stem(corrected(label))).values():
        best = max(group, key=lambda label: (label in _EMOTIONS, label in _USUAL))
        twins |= {label: best for label in group if label != best}
    return twins


def _stem(label: str) -> str:
    """Signs and numbers stay, as in arousal+ and 1_11."""
    bare = unaccented(label).strip("'\"‘’“”").rstrip(".,;?!") or label
    words = re.split(r"(?<=\D)[ _]|[ _](?=\D)|(?<=[a-z])-(?=[a-z])", bare)
    return "".join(_ENDING.sub("", _USUAL.get(word, word)) for word in words)
