"""Limits on a round's time and generated tokens."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ares_core.config.operation import Limits
from ares_core.records.errors import InconclusiveError


@dataclass
class Budget:
    deadline: float = math.inf
    allowance: float = math.inf
    spent: int = 0


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextmanager
def limited(limits: Limits) -> Iterator[Budget]:
    deadline = time.monotonic() + 60 * (limits.minutes or math.inf)
    with _using(Budget(deadline, limits.tokens or math.inf)) as budget:
        yield budget


@contextmanager
def tab() -> Iterator[Budget]:
    """Count one task's tokens apart, so that a task on another machine can report them."""
    with _using(Budget(deadline=(_current.get() or Budget()).deadline)) as budget:
        yield budget


def spend(tokens: int) -> None:
    if budget := _current.get():
        budget.spent += tokens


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
