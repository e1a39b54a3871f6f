"""Records as Parquet rows. A table's schema comes from its record's annotations."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import pyarrow as pa
import pyarrow.parquet as pq

from ares_core.records import Record
from ares_core.storage.files import replacing

R = TypeVar("R", bound=Record)

_BATCH = 8192
_SCALARS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


def write_rows(path: Path, kind: type[R], rows: Iterable[R]) -> None:
    schema = pa.schema(_arrow_type(kind))
    remaining = iter(rows)
    with replacing(path) as scratch, pq.ParquetWriter(scratch, schema, compression="zstd") as file:
        while batch := [row.model_dump(mode="json") for row in islice(remaining, _BATCH)]:
            file.write_table(pa.Table.from_pylist(batch, schema))


def read_rows(path: Path, kind: type[R]) -> Iterator[R]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(_BATCH):
            yield from map(kind.model_validate, batch.to_pylist())


def _arrow_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        [inner] = (argument for argument in arguments if argument is not NoneType)
        return _arrow_type(inner)
    if origin is Literal:
        return pa.string()
    if origin is tuple:
        return pa.list_(_arrow_type(arguments[0]))
    if issubclass(annotation, Record):
        fields = annotation.model_fields.items()
        return pa.struct([(name, _arrow_type(field.annotation)) for name, field in fields])
    return next(arrow for python, arrow in _SCALARS.items() if issubclass(annotation, python))
