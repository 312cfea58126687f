"""Words that several front ends use for their cues."""

from collections.abc import Iterable, Sequence

#: What cepstral coefficients describe, by the lowest order of each kind.
CEPSTRAL_KINDS = {0: "loudness", 1: "spectral tilt", 2: "spectral shape", 13: "fine spectral detail"}


def listed(names: Iterable[str]) -> str:
    """The distinct names as text, such as "a, b and c"."""
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last


def numbered(numbers: Sequence[int], prefix: str = "") -> str:
    """The numbers as text, such as "3 to 7" or "3, 5 and 7"."""
    if len(numbers) > 2 and list(numbers) == list(range(numbers[0], numbers[-1] + 1)):
        return f"{prefix}{numbers[0]} to {prefix}{numbers[-1]}"
    return listed(f"{prefix}{number}" for number in numbers)


def cepstral_name(orders: Sequence[int]) -> str:
    kinds = (CEPSTRAL_KINDS[max(lowest for lowest in CEPSTRAL_KINDS if lowest <= order)] for order in orders)
    return f"{listed(kinds)} ({numbered(orders, 'c')})"
