"""Checks of a model's settings, which come from a config or a model file and may be of any type."""

import math

from emotion.errors import require


def require_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    fits = type(value) is int and least <= value <= most
    require(fits, f"model.{name} must be a whole number {_range(least, most)}, not {value!r}.")


def require_number(name: str, value: object, least: float, most: float = math.inf) -> None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    fits = is_number and least <= value <= most and value < math.inf  # type: ignore[operator]
    require(fits, f"model.{name} must be a number {_range(least, most)}, not {value!r}.")


def require_choice(name: str, value: object, *choices: object) -> None:
    require(value in choices, f"model.{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def _range(least: float, most: float) -> str:
    return f"of at least {least}" if most == math.inf else f"from {least} to {most}"
