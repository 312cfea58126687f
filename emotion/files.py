"""Writing files so that no reader ever meets half of one."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from emotion.errors import InputError

#: How the file begins that a clone without Git LFS has in place of a large one.
GIT_LFS_POINTER = b"version https://git-lfs"


class WriteError(OSError, InputError):
    """A failed write with its path, which the system's own error lacks when the disk is full."""

    def __str__(self) -> str:
        return f"{self.filename} cannot be written ({self.strerror})."


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if the block ends without an error."""
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomically(path) as draft:
        draft.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write into a message that names the user's path, not that of a draft."""
    try:
        yield
    except (WriteError, ConnectionError):
        raise
    except OSError as error:
        raise WriteError(error.errno, error.strerror or str(error), str(path)) from None


def source_digest(*patterns: str) -> str:
    """A digest of the package's source files that match, by which work from another version is recognised."""
    sources = sorted(path for pattern in patterns for path in Path(__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
