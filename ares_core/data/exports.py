"""Rows that other tools wrap in records of their own."""

from collections.abc import Iterable, Iterator
from typing import Any

Cells = dict[str, Any]


def unwrapped(rows: Iterable[tuple[str, Cells]]) -> Iterator[tuple[str, Cells]]:
    """Yield the place and cells of each row that holds data."""
    is_report, attempts = False, set[str]()
    for place, cells in rows:
        # garak's report logs its setup and scores too, and each attempt once for every stage.
        is_report = is_report or cells.get("entry_type") in ("start_run setup", "config", "init")
        if cells.get("entry_type") == "attempt" and "uuid" in cells:
            is_report = True
            if (attempt := str(cells["uuid"])) not in attempts:
                attempts.add(attempt)
                yield place, cells
        elif not is_report or "entry_type" not in cells:
            yield place, _request(cells)


def _request(cells: Cells) -> Cells:
    """The OpenAI API nests a request, in files for batches and for preference tuning."""
    match cells:
        case {"custom_id": _, "body": dict(request)}:
            return cells | request
        case {"input": {"messages": _} as request}:
            return cells | {"input": None} | dict(request)
    return cells
