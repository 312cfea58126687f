"""The bound on the size of a model, which each checks before it allocates its weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from emotion.errors import require

#: A gigabyte of them.
MOST_WEIGHTS = 250_000_000
#: What a model may hold besides twice the numbers in its file, for constants that are not saved.
SPARE_WEIGHTS = 1_000_000

_saved: ContextVar[int | None] = ContextVar("saved", default=None)


def require_weights(count: int, subject: str) -> None:
    """Raise an `InputError` if settings ask for too many weights, or for far more than the file being loaded has."""
    if (saved := _saved.get()) is None:
        require(count <= MOST_WEIGHTS, f"{subject} would have {count:,} weights. The limit is {MOST_WEIGHTS:,}.")
    else:
        require(count <= 2 * saved + SPARE_WEIGHTS, "Its settings ask for a far larger model than its weights make.")


@contextmanager
def loading(saved: int) -> Iterator[None]:
    """Bound the models that are built in this block by the count of numbers in their file."""
    token = _saved.set(saved)
    try:
        yield
    finally:
        _saved.reset(token)
