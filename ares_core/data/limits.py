"""How much a table may hold."""

from pathlib import Path
from typing import Any

from ares_core.records.errors import InputError

MAX_BYTES = 1024 * 2**20
MAX_CELL = 1_000_000
MAX_DEPTH = 64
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


def check_texts(place: str, value: Any, depth: int = 0) -> None:
    """Refuse an overlong text, wherever in `value` it lies."""
    if depth > MAX_DEPTH:
        raise InputError(f"{place} nests over {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, str) and len(value) > MAX_CELL:
        raise InputError(
            f"{place} has a text of {len(value):,} characters, and the limit is {MAX_CELL:,}. "
            "Shorten it, or remove the row."
        )
    if isinstance(value, dict | list | tuple):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            check_texts(place, item, depth + 1)


def _too_large(path: Path, limit: str) -> InputError:
    return InputError(f"{path} holds over {limit}. Split it, or take a sample.")
