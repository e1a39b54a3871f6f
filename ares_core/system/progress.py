"""Progress, on standard error: bars on a terminal, and plain lines in a log."""

import math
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

from ares_core.secrecy.masking import outgoing

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_listeners: ContextVar[tuple[Callable[[str], None], ...]] = ContextVar("listeners", default=())
_LINE_SECONDS = 30


def note(message: str) -> None:
    _console.print(outgoing(message))
    _copy(message)


@contextmanager
def copied_to(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def bar(label: str, total: int, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of items just finished."""
    if not shown:
        yield lambda count: None
        return
    columns = (
        TextColumn(outgoing(label), markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    tell = _copy if _console.is_terminal else note
    tell(f"{label}: {total} to do")
    started = told = time.monotonic()
    done = 0
    with Progress(
        *columns,
        console=_console,
        transient=True,
        redirect_stdout=False,
        disable=not _console.is_terminal,
    ) as progress:
        task = progress.add_task(label, total=total)

        def advance(count: int) -> None:
            nonlocal done, told
            progress.advance(task, count)
            done, now = done + count, time.monotonic()
            if 0 < done < total and now - told >= _LINE_SECONDS:
                told, minutes = now, math.ceil((now - started) * (total / done - 1) / 60)
                tell(f"{label}: {done} of {total}, about {minutes} min left")

        yield advance
    note(f"{label}: done in {time.monotonic() - started:.0f} s")


def _copy(message: str) -> None:
    for listener in _listeners.get():
        listener(outgoing(message))
