"""Gives each speaker one name, and no name to a speaker who is not known."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches

from emotion.data.manifest import Manifest
from emotion.data.spelling import grouped, joined_notes, unaccented, uniform
from emotion.errors import InputError, listing

_SOMEONE = "(speakers?|spkr?|participant|subject|actor|caller|user|person|voice|(fe)?male|(wo)?man|child)*"
_UNKNOWN = re.compile(
    rf"{_SOMEONE}(unkn?own?|unidentified|unbekannt|inconnue?|desconocid[oa]|未知|不明){_SOMEONE}[a-z]?\d*"
    rf"|{_SOMEONE}(unk(speaker)?\d*|unnamed|unspecified|unassigned|unlabell?ed|undefined|unsure|anonymous|missing"
    rf"|no(name|speaker|id|body)|not(available|applicable|known|given|specified|sure)|others?|various|multiple){_SOMEONE}"
    r"|(speaker|spk)?(anon|na|nan|none|null|nil|tbd|blank|empty)(speakers?)?"
)
#: Placeholders without letters: dashes, question marks, and the codes that statistics programs use for no value.
_PLACEHOLDER = re.compile(r"[-–—?._*/ ]*|-(1|9+)(\.0+)?")
#: As a spreadsheet's number formats write 1001.
_THOUSANDS, _EXPONENT = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.0+)?"), re.compile(r"\d(\.\d+)?e\+\d\d")
#: A leading minus, a fraction's digits with their zeros, a number without its leading zeros, or a word.
_PART = re.compile(r"^(-)(?=\d)|(?<=\d[.,])(\d+)|0*(\d+)|([^-\d\s.,]+)")
SPEAKER_WORDS = ("speaker", "spk", "spkr", "participant", "subject", "actor")
#: Letters as they are typed on a keyboard that lacks them, where leaving out an accent does not give that.
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
#: A speaker with no more utterances may be a typing slip, unless many speakers have so few.
RARE, MOST_SLIPS = 2, 10
#: The speaker whom a slip stands for has at least so many utterances.
FREQUENT = 6


def speaker_key(name: str) -> tuple[str, ...]:
    """A key for comparing speakers' names.

    It is equal for 3, 03 and 3.0, and for p03 and p-3. It differs for 1-11 and 11-1, and for 1.1 and 1.10.
    """
    plain = "".join(map(_plain, name.casefold())).strip()
    if _THOUSANDS.fullmatch(plain):
        plain = plain.replace(",", "")
    elif _EXPONENT.fullmatch(plain):
        plain = f"{Decimal(plain):f}"
    whole = re.sub(r"^(\D*\d+)(\.0+|,00?)$", r"\1", plain)
    return tuple(map("".join, _PART.findall(whole))) or (name,)


def _plain(character: str) -> str:
    """Any script's digit in ASCII, any dash as a hyphen, and other punctuation as a space, but for decimal marks."""
    category = unicodedata.category(character)
    if category == "Nd":
        return str(int(character))
    if category == "Pd" or character == "−":
        return "-"
    # Programs write ="03" to keep the zero in Excel.
    return " " if (category[0] == "P" and character not in ".,") or character in "=`" else character


def is_unknown(name: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(name) or _UNKNOWN.fullmatch(re.sub(r"[-\s_./#<>()\[\]?]", "", name)))


def name_speakers(manifest: Manifest, distinct: Collection[str] = ()) -> Manifest:
    """Join the spellings of each speaker. The names in `distinct` are speakers of their own, as they stand."""
    spelt = {speaker: uniform(speaker) for speaker in manifest.speakers}
    unknown = {name for name in spelt.values() if is_unknown(name) and name not in distinct}
    groups = grouped(set(spelt.values()) - unknown, lambda name: name if name in distinct else speaker_key(name))
    chosen = {name: group[0] for group in groups.values() for name in group}
    final: dict[str | None, str | None] = {speaker: chosen.get(name) for speaker, name in spelt.items()}
    utterances = tuple(
        each if final.get(each.speaker) == each.speaker else replace(each, speaker=final[each.speaker])
        for each in manifest.utterances
    )
    if "all" not in distinct:
        _require_no_slips(Counter(each.speaker for each in utterances if each.speaker), distinct)

    notes = joined_notes(groups.values(), "speaker")
    if unknown:
        notes.append(f"Read as an unknown speaker: {listing([repr(name) for name in sorted(unknown)])}.")
    folds = tuple(tuple(chosen.get(name, name) for name in map(uniform, fold)) for fold in manifest.speaker_folds)
    return replace(manifest, utterances=utterances, speaker_folds=folds, notes=(*manifest.notes, *notes))


def _require_no_slips(counts: Counter[str], distinct: Collection[str]) -> None:
    if pairs := [pair for pair in _similar(counts) if not any(name in distinct for name in pair)]:
        shown = listing([f"'{name}' and '{other}'" for name, other in pairs])
        raise InputError(
            f"These speakers may be one person, whose voice would then be in both training and test: {shown}. "
            f'Correct the names or, if they are different people, add "data.distinct='
            f'[{",".join([*distinct, *(name for name, _ in pairs)])}]".'
        )


def _similar(counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """Names that differ in accents, spaces, word order or a word such as `speaker`; rare names near a frequent one."""

    def run_together(name: str) -> str:
        spaced = " ".join(speaker_key(unaccented(name).translate(_STROKES)))
        return re.sub(r"(?<=\D) | (?=\D)", "", re.sub(r"^spkr?\b", "speaker", spaced))

    def in_any_order(name: str) -> object:
        return name if codes(name) else tuple(sorted(speaker_key(name)))

    def codes(name: str) -> list[str]:
        """Names that differ in a number or an initial are meant to differ."""
        return [part for part in speaker_key(name) if part.isdecimal() or len(part) == 1]

    keys = run_together, lambda name: run_together(name.translate(_DIGRAPHS)), in_any_order
    alike = {name: group[0] for key in keys for group in grouped(counts, key).values() for name in group[1:]}
    names = {speaker_key(name): name for name in sorted(counts)}
    alike |= {name: names[key[1:]] for key, name in names.items() if key[0] in SPEAKER_WORDS and key[1:] in names}
    yield from alike.items()
    rare = sorted(name for name, count in counts.items() if count <= RARE and name not in alike)
    for name in rare if len(rare) <= MOST_SLIPS else ():
        others = [other for other, count in counts.items() if count >= FREQUENT and codes(other) == codes(name)]
        close = get_close_matches(name, [other for other in others if alike.get(other) != name], n=1, cutoff=0.8)
        yield from ((name, other) for other in close)
