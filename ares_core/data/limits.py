"""How much a table may hold."""

from pathlib import Path
from typing import Any

from ares_core.records.errors import InputError

MAX_BYTES = 1024 * 2**20
MAX_CELL = 1_000_000
MAX_ROWS = 5_000_000
MAX_VALUES = 50_000_000


def check_bytes(path: Path, count: int) -> None:
    if count > MAX_BYTES:
        raise _too_large(path, f"{MAX_BYTES // 2**20} MB once unpacked")


def check_counts(path: Path, rows: int, values: int) -> None:
    if rows > MAX_ROWS:
        raise _too_large(path, f"{MAX_ROWS:,} rows")
    if values > MAX_VALUES:
        raise _too_large(path, f"{MAX_VALUES:,} values")


def check_texts(place: str, value: Any) -> None:
    """Refuse an overlong text, however deep in `value` it lies."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            if len(item) > MAX_CELL:
                raise InputError(
                    f"{place} has a text of {len(item):,} characters, and the limit is "
                    f"{MAX_CELL:,}. Shorten it, or remove the row."
                )
        elif isinstance(item, dict):
            waiting += [*item, *item.values()]
        elif isinstance(item, list | tuple):
            waiting += item


def _too_large(path: Path, limit: str) -> InputError:
    return InputError(f"{path} holds over {limit}. Split it, or take a sample.")
