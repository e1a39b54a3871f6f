"""Tables in binary files: Parquet, Arrow and xlsx."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ares_core.data import limits
from ares_core.records.errors import InputError

_BATCH = 2**16

Sheets = dict[str, list[tuple[Any, ...]]]


def read_parquet(path: Path) -> list[dict[str, Any]]:
    metadata = pq.read_metadata(path)
    groups = [
        [group.column(index) for index in range(group.num_columns)]
        for group in map(metadata.row_group, range(metadata.num_row_groups))
    ]
    chunks = [chunk for group in groups for chunk in group]
    limits.check_counts(path, metadata.num_rows, sum(chunk.num_values for chunk in chunks))
    limits.check_bytes(path, sum(chunk.total_uncompressed_size for chunk in chunks))
    widths = [metadata.schema.column(index).length for index in range(metadata.num_columns)]
    fixed = (w * chunk.num_values for g in groups for w, chunk in zip(widths, g, strict=True))
    limits.check_bytes(path, sum(fixed))
    _check_unpacked(path, _packed_batches(path, metadata, groups))
    return [unpadded(record) for record in pq.read_table(path).to_pylist()]


def read_arrow(path: Path) -> list[dict[str, Any]]:
    """Read a stream of batches, as `save_to_disk` writes."""
    with pa.memory_map(str(path)) as file:
        _check_unpacked(path, pa.ipc.open_stream(file))
        file.seek(0)
        return [unpadded(record) for record in pa.ipc.open_stream(file).read_all().to_pylist()]


def unpadded(record: dict[str, Any]) -> dict[str, Any]:
    """Arrow gives every nested object the fields of all others in its column, as nulls."""
    return {name: _without_nulls(value) for name, value in record.items()}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def _packed_batches(path: Path, metadata: Any, groups: list[list[Any]]) -> Iterator[Any]:
    """Leave repeated texts packed. The stated sizes count each of them only once."""
    for index, chunks in enumerate(groups):
        texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
        # pyarrow can only unpack delta encodings, in which each text may be as long as its chunk.
        deltas = [chunk for chunk in texts if "DELTA" in "".join(chunk.encodings)]
        longest = sum(chunk.total_uncompressed_size for chunk in deltas)
        size = min(max(limits.MAX_BYTES // 4 // max(longest, 1), 1), _BATCH)
        packed = {c.path_in_schema for c in texts} - {c.path_in_schema for c in deltas}
        with pq.ParquetFile(
            path, metadata=metadata, read_dictionary=packed, arrow_extensions_enabled=False
        ) as file:
            yield from file.iter_batches(size, row_groups=[index])


def _check_unpacked(path: Path, batches: Iterable[Any]) -> None:
    rows = values = size = 0
    for batch in batches:
        leaves = [leaf for column in batch.columns for leaf in _leaves(column)]
        rows += batch.num_rows
        values += sum(map(len, leaves))
        limits.check_counts(path, rows, values)
        size += sum(map(_unpacked_size, leaves))
        limits.check_bytes(path, size)


def _leaves(array: Any) -> list[Any]:
    if isinstance(array, pa.ExtensionArray):
        return _leaves(array.storage)
    if isinstance(array, pa.StructArray):
        return [leaf for field in array.flatten() for leaf in _leaves(field)]
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _leaves(array.values)
    return [array]


def _unpacked_size(array: Any) -> int:
    if isinstance(array, pa.DictionaryArray) and not pa.types.is_primitive(array.type.value_type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    return int(array.nbytes)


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
    import openpyxl  # at the top, it would slow every start

    log = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)
    for sheet in log.worksheets:
        sheet.reset_dimensions()  # Some programs state too small a size, which would hide rows.
    return {sheet.title: list(sheet.iter_rows()) for sheet in log.worksheets}
