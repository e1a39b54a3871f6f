"""Rows from a hub data set, a URL, a file or a folder."""

import hashlib
import random
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import httpx

from ares_core.config.phases import Source
from ares_core.data.columnar import unpadded
from ares_core.data.limits import MAX_BYTES, check_texts
from ares_core.data.reading import Row, as_row, plain_name, read_table, stem_of
from ares_core.records.errors import InputError, first_line

T = TypeVar("T")

_PEEK = 200

SUFFIXES = {
    ".csv",
    ".tsv",
    ".json",
    ".jsonl",
    ".ndjson",
    ".gz",
    ".parquet",
    ".arrow",
    ".xlsx",
    ".txt",
}

_NOT_DATA = re.compile(
    r"(dataset_(dict|infos?)|state)\.json|cache-.*\.arrow|(?i:readme|license)\b.*"
)
_SHARD = re.compile(r"[-_.]\d+(-of-\d+.*)?$")
_SPLIT_OF = {word: word for word in ("train", "test", "validation", "dev")} | {
    "training": "train",
    "testing": "test",
    "valid": "validation",
    "val": "validation",
}

Parts = dict[Path, list[Path]]
"""Files, by the path within the folder that names their split, such as data/train."""


def load_rows(
    config: Source, key: Sequence[str], *, peek: bool = False, training: bool = False
) -> list[Row]:
    """Read every row. With `peek`, a hub data set gives its first few, without a full download.

    Where `split` is unset, a folder gives its train split for `training`, and else its test split.
    """
    path = Path(config.source)
    if is_on_hub(config):
        return _hub(config, key, peek=peek)
    if is_url(config.source):
        return _from_url(config.source, key)
    if path.is_dir():
        return _folder(*split_files(config, training=training), key)
    return read_table(path, key)


def is_on_hub(config: Source) -> bool:
    path = Path(config.source)
    return not (
        is_url(config.source) or path.exists() or path.suffix in SUFFIXES or path.is_absolute()
    )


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
            revision=config.revision,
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


def split_files(config: Source, *, training: bool) -> tuple[str, list[Path]]:
    """Return the split to read, and its files. Training falls back on test only without train."""
    folder = _subfolder(config)
    splits = [config.split] if config.split else ["train", "test"] if training else ["test"]
    for split in splits:
        if paths := _named(folder, split) or _found(config, folder, split):
            return split, paths
    parts = _parts(folder)
    is_unsplit = len(parts) == 1 and not _splits_in(next(iter(parts)))
    if is_unsplit and config.split in (None, "train" if training else None):
        return splits[0], next(iter(parts.values()))
    raise InputError(
        f"{folder} has no file or folder named {splits[0]}; it holds {_listed(parts)}. "
        "Name a file, or set split."
    )


def _subfolder(config: Source) -> Path:
    folder = Path(config.source)
    inner = (folder / name for name in (config.data_dir, config.subset) if name)
    return next((path for path in inner if path.is_dir()), folder)


def _named(folder: Path, split: str) -> list[Path]:
    paths = [*folder.glob(f"{split}.*"), *folder.glob(f"{split}/[!.]*")]
    return sorted(path for path in paths if path.is_file() and not _NOT_DATA.fullmatch(path.name))


def _found(config: Source, folder: Path, split: str) -> list[Path]:
    parts = _parts(folder)
    fitting = {part: paths for part, paths in parts.items() if part.name == split} or {
        part: paths
        for part, paths in parts.items()
        if _splits_in(part) == {_SPLIT_OF.get(split, split)}
    }
    if len(fitting) > 1:
        raise InputError(
            f"{folder} has more than one {split} split: {_listed(fitting)}. "
            "Set subset to the folder, or split to the name, of the one that is meant."
        )
    inner = config.data_dir or config.subset
    if fitting and inner not in (None, "default") and folder == Path(config.source):
        raise InputError(
            f"{folder} has no folder {inner}. Correct subset or data_dir, or unset it."
        )
    return next(iter(fitting.values()), [])


def _parts(folder: Path) -> Parts:
    parts = defaultdict(list)
    for depth in range(3):
        for path in sorted(folder.glob("[!.]*/" * depth + "[!.]*")):
            if path.suffix.lower() in SUFFIXES and not _NOT_DATA.fullmatch(path.name):
                parts[_part(path.relative_to(folder))].append(path)
    return parts


def _part(file: Path) -> Path:
    if _splits_in(file.parent):
        return file.parent
    name = stem_of(file)
    return file.parent / ("data" if name.isdigit() else _SHARD.sub("", name))


def _splits_in(part: Path) -> set[str]:
    return {_SPLIT_OF[word] for word in plain_name(part.name).split("_") if word in _SPLIT_OF}


def _listed(parts: Parts) -> str:
    return ", ".join(map(str, list(parts)[:8])) or "no tables"


def is_url(source: str) -> bool:
    return urlsplit(source).scheme in ("http", "https")


def download(url: str, folder: Path) -> Path:
    path = folder / _name(url)
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=20) as response:
            response.raise_for_status()
            with path.open("wb") as file:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    if file.tell() > MAX_BYTES:
                        break  # reading refuses it
    except httpx.HTTPError as error:
        raise InputError(
            f"Cannot download {url}: {first_line(error)}. "
            "Check the address, or save the file and give its path as the source."
        ) from error
    return path


def download_once(url: str, shelf: Path) -> Path:
    """The copy lies in a folder named after its hash. A damaged one is fetched again."""
    home = shelf / hashlib.sha256(url.encode()).hexdigest()[:16]
    first = next(home.glob("sha256-*"), None)
    if first and (path := first / _name(url)).exists() and _hash(path) == first.name:
        return path
    shelf.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=shelf) as scratch:
        fresh = download(url, Path(scratch))
        folder = home / _hash(fresh)
        if first and folder != first:
            raise InputError(
                f"The copy of {url} is damaged, and the file has changed there since. "
                f"Delete {home} to go on with the new one."
            )
        folder.mkdir(parents=True, exist_ok=True)
        return fresh.replace(folder / fresh.name)


def _name(url: str) -> str:
    return Path(urlsplit(url).path).name or "rows.txt"


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256-{hashlib.file_digest(file, 'sha256').hexdigest()}"
