"""Progress bars and messages, which go to standard error."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

log = logging.getLogger("facebench")
"""Messages in plain text. The command line shows `warning`, for what the user must act on, and
`info`, for what a command did. Routine decisions are `debug`, which it shows with ``--verbose``."""

notes_log = log.getChild("notes")
"""For a message that the run's notes repeat. It is held back where those are printed."""

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)


def examples_of(names: Sequence[object]) -> str:
    """Name the first of some files for a message, or all of them with ``--verbose``.

    Parameters
    ----------
    names
        At least one.

    Returns
    -------
    str
        Such as "a.jpg and 5 more".
    """
    if len(names) == 1 or log.isEnabledFor(logging.DEBUG):
        return ", ".join(map(str, names))
    return f"{names[0]} and {len(names) - 1:,} more"


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a progress bar while the block runs, on a terminal only.

    Parameters
    ----------
    description
        The text before the bar.
    total
        The amount of work, or None if it is unknown.

    Yields
    ------
    callable
        Advances the bar by an amount.
    """
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    ) as progress:
        task = progress.add_task(description, total=total)
        yield lambda amount: progress.advance(task, amount)
