"""The files that a verb is told to write."""

from contextlib import suppress
from pathlib import Path

from emotion.errors import require


def require_output(out: Path, suffix: str | tuple[str, ...], *sources: Path) -> None:
    """Refuse a name that does not fit the content, or that would overwrite one of the verb's inputs."""
    suffixes = (suffix,) if isinstance(suffix, str) else suffix
    require(out.suffix.lower() in suffixes, f"The output's name must end in {' or '.join(suffixes)}, unlike {out}.")
    for source in sources:
        # A missing input or an unusable name is reported where it is opened.
        with suppress(OSError):
            require(not out.is_dir(), f"{out} is a folder. Choose another name.")
            require(not out.samefile(source), f"{out} is the input itself. Choose another name.")
