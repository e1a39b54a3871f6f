"""The cells of an xlsx file, as its spreadsheet showed them."""

import io
from pathlib import Path
from typing import Any

import openpyxl

from ares_core.records.errors import InputError

Sheets = dict[str, list[tuple[Any, ...]]]


def read_sheets(path: Path) -> Sheets:
    """A formula gives its stored result. Without one, it is text that a program saved as typed."""
    data = path.read_bytes()
    try:
        shown, typed = _cells(data, results=True), _cells(data, results=False)
    except (KeyError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not a whole xlsx file. Save it again.") from error
    return {
        name: [tuple(map(_value, *row)) for row in zip(rows, typed[name], strict=True)]
        for name, rows in shown.items()
    }


def _value(shown: Any, typed: Any) -> Any:
    # openpyxl reads an empty result as none at all, and leaves only the cell's type to tell.
    return typed.value if shown.value is None and shown.data_type != "str" else shown.value


def _cells(data: bytes, *, results: bool) -> Sheets:
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state too small a size, which would hide rows.
    return {sheet.title: list(sheet.iter_rows()) for sheet in book.worksheets}
