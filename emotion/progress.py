"""A progress bar that shows on a terminal and leaves nothing behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress


@contextmanager
def progress_bar(description: str, total: float, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar."""
    console = Console(stderr=True)
    shown = shown and (console.is_terminal or console.is_jupyter)
    with Progress(console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
