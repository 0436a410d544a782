"""Progress and remarks, on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from foldwise.words import translated

SECONDS_BETWEEN_LOG_LINES = 15


def say(message: str) -> None:
    print(translated(message), file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of steps just finished."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _log_lines(title, total)
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda steps: bar.advance(task, steps)


def _log_lines(title: str, total: int) -> Callable[[int], None]:
    start = last = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, last
        first, done, now = done == 0, done + steps, time.monotonic()
        if 0 < done < total and (now - last >= SECONDS_BETWEEN_LOG_LINES or (first and now - start > 0.2)):
            last = now
            remaining = timedelta(seconds=round((now - start) * (total - done) / done))
            say(f"{title}: {done:,} of {total:,}, {remaining} remaining")

    return advance
