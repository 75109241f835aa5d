"""Progress, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Without markup, so that a user's names stay as they were typed.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def note_if_slow(note: str, quiet: bool = False) -> Iterator[None]:
    timer = Timer(1.5, console.print, [note])
    if not quiet:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def progress_bar(quiet: bool = False) -> Progress:
    """A bar that shows only in a terminal. Each task needs a `status` field."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=quiet or not console.is_terminal,
    )
