"""The one error that users are meant to see."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A file or a setting cannot be used. The message names the cause and, where there is one, the fix."""


def require(condition: object, message: str) -> None:
    """Raise an `InputError` unless the condition holds."""
    if not condition:
        raise InputError(message)


def require_range(name: str, value: Any, least: float, most: float = math.inf, *, whole: bool = False) -> None:
    """Raise an `InputError` unless the setting is a finite number within these bounds."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    bounds = f"of at least {least:.9g}" if most == math.inf else f"from {least:.9g} to {most:.9g}"
    require(
        is_number and least <= value <= most and value != math.inf,
        f"{name} must be a {'whole ' * whole}number {bounds}, not {value!r}.",
    )


def require_switches(**settings: Any) -> None:
    """Raise an `InputError` unless each setting is true or false."""
    for name, value in settings.items():
        require(isinstance(value, bool), f"{name} must be true or false, not {value!r}.")


@contextmanager
def refusing(subject: str, *complaints: type[Exception]) -> Iterator[None]:
    """Turn a library's complaints about a user's settings into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except complaints as error:
        raise InputError(f"{subject} cannot be used: {error}") from error


def listing(names: Collection[object], most: int = 12) -> str:
    """The first few names, for a message."""
    shown = ", ".join(str(name) for name in list(names)[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
