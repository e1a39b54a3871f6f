"""Rows in and out of Parquet files."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ares_core.records.errors import InputError
from ares_core.storage import format1
from ares_core.storage.files import replacing
from ares_core.storage.schemas import R, Schema

_BATCH = 8192


def write_rows(path: Path, columns: Any, rows: Iterable[Mapping[str, Any]]) -> None:
    remaining = iter(rows)
    with replacing(path) as scratch, pq.ParquetWriter(scratch, columns, compression="zstd") as file:
        while batch := list(islice(remaining, _BATCH)):
            file.write_table(pa.Table.from_pylist(batch, columns))


def write_records(path: Path, schema: Schema[R], records: Iterable[R]) -> None:
    write_rows(path, schema.arrow, (record.model_dump(mode="json") for record in records))


def read_records(path: Path, schema: Schema[R], first_rule: str | None) -> Iterator[R]:
    """Files of format 1 state no version. Their rows all belong to `first_rule`."""
    try:
        with pq.ParquetFile(path) as file:
            is_current = b"ares.version" in (file.schema_arrow.metadata or {})
            for batch in file.iter_batches(_BATCH):
                for row in batch.to_pylist():
                    lifted = row if is_current else format1.LIFTS[schema.name](row, first_rule)
                    yield schema.record.model_validate(lifted)
    except (pa.ArrowException, FileNotFoundError) as error:
        raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from error
