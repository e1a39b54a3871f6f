"""Progress, on standard error: bars on a terminal, and plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def note(message: str) -> None:
    _console.print(message)
    if listener := _listener.get():
        listener(message)


@contextmanager
def copied_to(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def bar(label: str, total: int, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of items just finished."""
    if not shown:
        yield lambda count: None
        return
    columns = (
        TextColumn(label, markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    started = time.monotonic()
    if not _console.is_terminal:
        note(f"{label}: {total} to do")
    with Progress(
        *columns,
        console=_console,
        transient=True,
        redirect_stdout=False,
        disable=not _console.is_terminal,
    ) as progress:
        task = progress.add_task(label, total=total)
        yield lambda count: progress.advance(task, count)
    note(f"{label}: done in {time.monotonic() - started:.0f} s")
