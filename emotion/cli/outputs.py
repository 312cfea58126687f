"""The files that a verb is told to write."""

from contextlib import suppress
from pathlib import Path

from emotion.errors import require


def require_output(out: Path, suffix: str, source: Path) -> None:
    """Refuse a name that does not fit the content, or that would overwrite the verb's input."""
    require(out.suffix.lower() == suffix, f"The output's name must end in {suffix}, unlike {out}.")
    # A missing input or an unusable name is reported where it is opened.
    with suppress(OSError):
        require(not out.is_dir(), f"{out} is a folder. Choose another name.")
        require(not out.samefile(source), f"{out} is the input itself. Choose another name.")
