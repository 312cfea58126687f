"""Nested settings as the dotted names and the text that a command line would have."""

import json
from collections.abc import Mapping
from typing import Any


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted names that a command line would have."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def flattened(settings: Mapping[str, Any]) -> dict[str, str]:
    return {name: as_text(value) for name, value in dotted(settings).items()}
