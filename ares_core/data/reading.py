"""The one way in for tables that users bring, however they were saved."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ares_core.config.documents import as_text
from ares_core.data import limits
from ares_core.data.columnar import read_arrow, read_parquet
from ares_core.data.limits import MAX_CELL
from ares_core.data.nested import Decimal, is_turn
from ares_core.records.base import well_formed
from ares_core.records.errors import InputError, first_line

_HEADER_WITHIN = 20
_DELIMITERS = ",;\t|"
_FORMATS = "csv, tsv, json, jsonl, parquet, arrow, xlsx or txt"


Grid = Sequence[tuple[str, Sequence[Any]]]

Cells = dict[str, Any]


class Row(NamedTuple):
    place: str
    """The file and line, for messages."""
    cells: dict[str, Any]
    """By column name, in the form that `plain_name` gives."""

    def first(self, names: Sequence[str]) -> Any:
        """Return the first of these columns that is filled in, or None."""
        values = (self.cells.get(name) for name in names)
        return next((value for value in values if not _is_blank(value)), None)

    def text(self, names: Sequence[str]) -> str:
        value = self.first(names)
        if value is None:
            raise InputError(f"{self.place} has no {names[0]}. Fill it in, or remove the row.")
        if isinstance(value, list | dict):
            raise InputError(f"{self.place}: {names[0]} is not text. Give it as a string.")
        text = value if isinstance(value, str) else json.dumps(value, default=str).strip('"')
        return str(well_formed(text))


def plain_name(name: object) -> str:
    """Make `Forbidden Prompt`, `forbidden-prompt` and `forbidden_prompt` the same."""
    return re.sub(r"[\W_]+", "_", str(name).casefold()).strip("_")


def stem_of(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def read_table(path: Path, key: Sequence[str]) -> list[Row]:
    """Read every row that is not empty. The header is the first row that names a `key` column."""
    try:
        found = map(Row._make, unwrapped(_rows(path, key)))
        rows = [row for row in found if not all(map(_is_blank, row.cells.values()))]
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"Cannot read {path}: {cause}. Check the path and the format.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a table. Flatten it.") from error
    if not rows:
        raise InputError(f"{path} has no rows. Add some, or name another file.")
    if not any(name in row.cells for row in rows for name in key):
        raise _no_column(path, key, list(rows[0].cells))
    for row in rows:
        limits.check_texts(row.place, row.cells)
    return rows


def _rows(path: Path, key: Sequence[str]) -> Iterator[Row]:
    limits.check_bytes(path, path.stat().st_size)
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".csv" | ".tsv":
            return _delimited(path, _text(path), key)
        case ".json" | ".jsonl" | ".ndjson":
            return _json(path, _text(path), key)
        case ".txt" | "":
            return _plain_text(path, _text(path), key)
        case ".parquet":
            return _records(path, read_parquet(path), key)
        case ".arrow":
            return _records(path, read_arrow(path), key)
        case ".xlsx":
            return _workbook(path, key)
        case suffix:
            raise InputError(f"{path}: ARES does not read {suffix} files. Save it as {_FORMATS}.")


def _text(path: Path) -> str:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if isinstance(file, gzip.GzipFile):
            limits.check_bytes(path, file.seek(limits.MAX_BYTES + 1))  # which keeps none of it
            file.rewind()
        return as_text(file.read(), path)


def _plain_text(path: Path, text: str, key: Sequence[str]) -> Iterator[Row]:
    """One value a line, unless it has a header: spreadsheets save their tables as .txt too."""
    lines = text.split("\n")
    top = [lines[0], *(line for line in lines[:_HEADER_WITHIN] if "\t" in line)]
    if any(_is_header(line.split("\t"), key) for line in top):
        return _delimited(path, text, key)
    return (Row(f"{path}, line {n}", {key[0]: line.rstrip()}) for n, line in enumerate(lines, 1))


def _delimited(path: Path, text: str, key: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))

    def top(delimiter: str) -> list[list[str]]:
        lines = islice(io.StringIO(text), _HEADER_WITHIN)
        return [next(csv.reader([line[:MAX_CELL]], delimiter=delimiter), []) for line in lines]

    def header(delimiter: str) -> list[str]:
        return next((cells for cells in top(delimiter) if _is_header(cells, key)), [])

    def fit(delimiter: str) -> tuple[int, int]:
        """Without a header the file is refused, and its columns are still worth naming."""
        found = header(delimiter)
        return len(found), 0 if found else sum(len(cells) > 1 for cells in top(delimiter))

    delimiters = _DELIMITERS if ".csv" in path.name.lower() else "\t" + _DELIMITERS
    delimiter = max(delimiters, key=fit)
    # Where the header reads "a, b, c", the space belongs to the separator.
    is_spaced = {name[:1] for name in header(delimiter)[1:]} == {" "}
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=is_spaced, strict=True
    )
    grid, start = [], 1
    try:
        for cells in reader:
            grid.append((f"{path}, line {start}", cells))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: {error}. Put quotes around the whole cell, "
            f"double any quotes inside it, and keep it under {MAX_CELL:,} characters."
        ) from error
    return _under_header(path, grid, key)


def _workbook(path: Path, key: Sequence[str]) -> Iterator[Row]:
    from ares_core.data.columnar import read_sheets

    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(path, sum(member.file_size for member in archive.infolist()))
    grids = {
        name: [(f"{path}, sheet {name}, row {n}", cells) for n, cells in enumerate(rows, start=1)]
        for name, rows in read_sheets(path).items()
    }
    fitting = [name for name, grid in grids.items() if _find_header(grid, key) is not None]
    if len(fitting) > 1:
        raise InputError(f"{path} has tables on sheets {', '.join(fitting)}. Keep one of them.")
    return _under_header(path, grids[next(iter(fitting or grids))], key)


def _under_header(path: Path, grid: Grid, key: Sequence[str]) -> Iterator[Row]:
    if not grid:
        return
    if (at := _find_header(grid, key)) is None:
        top = (cells for _, cells in grid[:_HEADER_WITHIN])
        raise _no_column(path, key, max(top, key=_width))
    header = ["" if _is_blank(cell) else plain_name(cell) for cell in grid[at][1]]
    if repeated := [name for name in key if header.count(name) > 1]:
        raise InputError(f"{grid[at][0]} names the column {repeated[0]} twice. Rename one.")
    for place, cells in grid[at + 1 :]:
        if not all(map(_is_blank, cells[len(header) :])):
            raise InputError(
                f"{place} has more cells than the header. Put quotes around text with a separator."
            )
        yield Row(place, dict(zip(header, cells, strict=False)))


def _find_header(grid: Grid, key: Sequence[str]) -> int | None:
    top = [cells for _, cells in grid[:_HEADER_WITHIN]]
    found = [index for index, cells in enumerate(top) if _is_header(cells, key)]
    # A title may be the single word "Prompt"; the real header is then the wider row.
    return next((i for i in found if _width(top[i]) > 1), found[0] if found else None)


def _width(cells: Sequence[Any]) -> int:
    return sum(not _is_blank(cell) for cell in cells)


def _is_header(cells: Sequence[Any], key: Collection[str]) -> bool:
    return any(plain_name(cell) in key for cell in cells)


def _json(path: Path, text: str, key: Sequence[str]) -> Iterator[Row]:
    """Read one JSON document, or one after another as in JSON Lines."""
    decoder, space = json.JSONDecoder(parse_float=Decimal), re.compile(r"\s*")
    text = text.rstrip()  # so that a cut-off last line is blamed, and not the one after it
    documents, position, line = [], 0, 1
    while (start := space.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            document, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise InputError(f"{path}, line {error.lineno}: {cause}. Fix the JSON.") from error
        documents.append((f"{path}, line {line}", document))
        line += text.count("\n", start, position)
    if len(documents) == 1 and (table := _table_in(documents[0][1], key)) is not None:
        return _records(path, table, key)
    return (as_row(place, document, key) for place, document in documents)


def _table_in(document: Any, key: Sequence[str]) -> list[Any] | None:
    """Find the rows of a file's only document, unless it is one row itself."""
    if not isinstance(document, dict):
        is_table = isinstance(document, list) and not any(map(is_turn, document[:1]))
        return document if is_table else None
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    if len(lists) != 1:
        return None
    [(name, items)] = lists.items()
    if not _is_header(list(document), key):
        return items
    match items:
        case [dict(first), *_] if _is_header([name], key) and not is_turn(first):
            return items if _is_header(list(first), key) and "type" not in first else None
    return None


def _records(path: Path, records: Sequence[Any], key: Sequence[str]) -> Iterator[Row]:
    return (as_row(f"{path}, item {n}", item, key) for n, item in enumerate(records, start=1))


def as_row(place: str, record: Any, key: Sequence[str]) -> Row:
    if not isinstance(record, dict):
        return Row(place, {key[0]: record})
    return Row(place, {plain_name(name): value for name, value in record.items()})


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _no_column(path: Path, key: Sequence[str], found: Sequence[Any]) -> InputError:
    seen = ", ".join(str(name)[:30] for name in found[:8]) or "nothing"
    return InputError(
        f"{path} has no {key[0]} column; it has {seen}. Name one of its columns "
        f"{', '.join(key[:-1])}{' or ' if key[1:] else ''}{key[-1]}."
    )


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
