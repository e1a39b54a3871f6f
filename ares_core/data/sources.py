"""Rows from a hub data set, a URL, a file or a folder."""

import random
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import httpx

from ares_core.config.phases import Source
from ares_core.data.columnar import unpadded
from ares_core.data.downloads import download, is_url
from ares_core.data.folders import SUFFIXES, split_files
from ares_core.data.limits import check_texts
from ares_core.data.reading import Row, as_row, read_table
from ares_core.records.errors import InputError, first_line

T = TypeVar("T")

_PEEK = 200


def load_rows(
    config: Source, key: Sequence[str], *, peek: bool = False, training: bool = False
) -> list[Row]:
    """Read every row. With `peek`, a hub data set gives its first few, without a full download.

    Where `split` is unset, a folder gives its train split for `training`, and else its test split.
    """
    path = Path(config.source)
    if is_url(config.source):
        return _from_url(config.source, key)
    if path.is_dir():
        return _folder(*split_files(config, training=training), key)
    if path.exists() or path.suffix in SUFFIXES or path.is_absolute():
        return read_table(path, key)
    return _hub(config, key, peek=peek)


def take(items: Sequence[T], config: Source) -> list[T]:
    """Apply `limit`. A larger limit with the same seed gives a superset."""
    if config.limit is None:
        return list(items)
    order = random.Random(config.seed).sample(range(len(items)), len(items))
    return [items[index] for index in sorted(order[: config.limit])]


def _folder(split: str, paths: Sequence[Path], key: Sequence[str]) -> list[Row]:
    """A file's name is kept as `subject`, as MMLU is laid out."""
    return [
        Row(row.place, {"subject": path.stem.removesuffix(f"_{split}")} | row.cells)
        for path in paths
        for row in read_table(path, key)
    ]


def _from_url(url: str, key: Sequence[str]) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = download(url, Path(folder))
        return [Row(r.place.replace(str(path), url), r.cells) for r in read_table(path, key)]


def _hub(config: Source, key: Sequence[str], *, peek: bool) -> list[Row]:
    import datasets

    try:
        records = datasets.load_dataset(
            config.source,
            config.subset,
            data_dir=config.data_dir,
            split=config.split or "train",
            streaming=peek,
        )
        numbered = enumerate(islice(records, _PEEK if peek else None), start=1)
        rows = [as_row(f"{config.source}, row {n}", unpadded(item), key) for n, item in numbered]
    except (OSError, ValueError, httpx.HTTPError, datasets.exceptions.DatasetsError) as error:
        raise InputError(
            f"Cannot load the data set {config.source!r}: {first_line(error)}. "
            "Check its name, subset and split, log in if it is gated, or give a local file."
        ) from error
    for row in rows:
        check_texts(row.place, row.cells)
    return rows
