"""What a round costs in time, generated tokens and memory, and the limits on the first two."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime

import psutil

from ares_core.config.operation import Limits
from ares_core.records.errors import InconclusiveError


@dataclass
class Budget:
    deadline: float = math.inf
    allowance: float = math.inf
    spent: int = 0
    keep: Callable[[int], object] = int
    """Told the total whenever it has grown."""


@dataclass
class Cost:
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0
    tokens: int = 0
    peak_memory: int = 0
    """Resident bytes of this process and of those that it started, read twice a second."""


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextmanager
def limited(limits: Limits, spent: int, keep: Callable[[int], object]) -> Iterator[None]:
    deadline = time.monotonic() + 60 * (limits.minutes or math.inf)
    with _using(Budget(deadline, limits.tokens or math.inf, spent, keep)):
        yield


@contextmanager
def tab() -> Iterator[Budget]:
    """Count one task's tokens apart, so that a task on another machine can report them."""
    with _using(Budget(deadline=(_current.get() or Budget()).deadline)) as budget:
        yield budget


@contextmanager
def metered(cost: Cost) -> Iterator[None]:
    budget, ended = _current.get() or Budget(), threading.Event()
    spent, started = budget.spent, time.monotonic()

    def watch_memory() -> None:
        while True:
            with suppress(psutil.Error):
                family = [own := psutil.Process(), *own.children(recursive=True)]
                cost.peak_memory = max(cost.peak_memory, sum(p.memory_info().rss for p in family))
            if ended.wait(0.5):
                return

    (watcher := threading.Thread(target=watch_memory, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        cost.seconds, cost.tokens = time.monotonic() - started, budget.spent - spent


def spend(tokens: int) -> None:
    if tokens and (budget := _current.get()):
        budget.spent += tokens
        budget.keep(budget.spent)


def check() -> None:
    budget = _current.get() or Budget()
    if time.monotonic() > budget.deadline:
        raise InconclusiveError("The round reached limits.minutes. Raise it, or ask for less work.")
    if budget.spent >= budget.allowance:
        raise InconclusiveError(
            f"The round reached limits.tokens with {budget.spent:,}. Raise it, or ask for less."
        )


@contextmanager
def _using(budget: Budget) -> Iterator[Budget]:
    token = _current.set(budget)
    try:
        yield budget
    finally:
        _current.reset(token)
