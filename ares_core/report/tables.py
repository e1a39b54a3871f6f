"""Write a table for a terminal, a spreadsheet, a program or Markdown. Text stays text in each."""

import csv
import json
import math
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from numbers import Number
from typing import Any, NamedTuple, TextIO

import rich.table
from rich import box
from rich.console import Console

from ares_core.secrecy.masking import escaped, outgoing

_PUNCTUATION = re.compile(r"([!-/:-@\[-`{-~])")
_FORMULA_STARTS = ("=", "+", "-", "@")
_LOG_WIDTH = 160


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()


def print_table(table: Table) -> None:
    width = None if sys.stdout.isatty() else _LOG_WIDTH
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    grid = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for index, name in enumerate(table.columns):
        numeric = any(isinstance(row[index], Number) for row in table.rows)
        grid.add_column(outgoing(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_shown, row))
    if table.title:
        console.print(f"\n{outgoing(table.title)}", style="bold")
    console.print(grid)
    for note in table.notes:
        console.print(outgoing(note), soft_wrap=True)


def print_csv(table: Table, file: TextIO | None = None) -> None:
    writer = csv.writer(file or sys.stdout)
    writer.writerows(map(_inert, row) for row in (table.columns, *table.rows))


def print_json(table: Table) -> None:
    rows = [dict(zip(table.columns, map(_plain, row), strict=True)) for row in table.rows]
    print(json.dumps(rows, default=str, indent=1))


def as_markdown(table: Table) -> str:
    def line(cells: Sequence[Any]) -> str:
        return "| " + " | ".join(_literal(_shown(cell)) for cell in cells) + " |"

    grid = [line(table.columns), "|" + " --- |" * len(table.columns), *map(line, table.rows)]
    body = ["\n".join(grid)] if table.columns else []
    return "\n\n".join([f"### {_literal(table.title)}", *body, *map(_literal, table.notes)])


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}"
    return "NULL" if value is None else outgoing(str(value))


def _literal(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\1", " ".join(outgoing(text).split()))


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(_FORMULA_STARTS) else "") + escaped(value)


def _plain(value: Any) -> Any:
    """Keep numbers numeric. JSON has no word for NaN."""
    match value:
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case float() if not math.isfinite(value):
            return None
        case list():
            return list(map(_plain, value))
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case _:
            return value
