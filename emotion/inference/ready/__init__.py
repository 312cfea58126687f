"""The ready model, which comes with the package. `docs/general.md` is its card."""

import os
from pathlib import Path

GENERAL = "general"


def model_path(name: str | os.PathLike[str]) -> Path:
    """The file that a user means by MODEL: their own, or the ready model for the name `general`."""
    path = Path(name)
    return Path(__file__).with_name(f"{GENERAL}.safetensors") if str(path) == GENERAL and not path.is_file() else path
