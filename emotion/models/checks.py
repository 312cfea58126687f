"""The check of a model setting's range. The registry has already checked its type."""

import math

from emotion.errors import require


def require_range(name: str, value: float, least: float, most: float = math.inf) -> None:
    expected = f"at least {least}" if most == math.inf else f"from {least} to {most}"
    require(least <= value <= most, f"model.{name} must be {expected}, not {value!r}.")
