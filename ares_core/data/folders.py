"""Which files of a folder make one split of a data set."""

import re
from collections import defaultdict
from pathlib import Path

from ares_core.config.phases import Source
from ares_core.data.reading import plain_name, stem_of
from ares_core.records.errors import InputError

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
