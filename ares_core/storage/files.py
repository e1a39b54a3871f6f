"""Writes that a reader or a crash never sees half of, and what to do about damage."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from ares_core.records.errors import InputError
from ares_core.system import progress

T = TypeVar("T")

_DAMAGE = (FileNotFoundError, ValueError, LookupError, TypeError)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name that no view's glob matches, and move it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{threading.get_native_id()}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@dataclass(frozen=True, slots=True)
class Backed:
    """A small file that nothing else could rebuild, with a spare copy that mends it."""

    root: Path
    name: str

    @property
    def path(self) -> Path:
        return self.root / self.name

    def write(self, text: str) -> None:
        for path in (self._spare, self.path):
            write_text(path, text)

    def read(self, parse: Callable[[bytes], T], remedy: str = "Restore it from a backup.") -> T:
        with suppress(*_DAMAGE):
            return parse(self.path.read_bytes())
        try:
            value = parse(data := self._spare.read_bytes())
            write_text(self.path, data.decode())
        except _DAMAGE as error:
            raise InputError(f"{self.path} is missing or damaged. {remedy}") from error
        progress.note(f"{self.path} was damaged, and has been rebuilt from its spare copy.")
        return value

    def remove(self) -> None:
        for path in (self.path, self._spare):
            path.unlink(missing_ok=True)

    @property
    def _spare(self) -> Path:
        return self.root / "spare" / self.name


def set_aside_if_damaged(database: Path) -> Path | None:
    """Move a damaged SQLite file out of the way, and return where it went."""
    if not database.exists():
        return None
    try:
        with closing(sqlite3.connect(database, timeout=5)) as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                return None
    except sqlite3.DatabaseError as error:
        # A locked file or a full disk is no reason to give up a history.
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return None
    aside = f"{database}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S}"
    for suffix in ("-journal", "-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{database}{suffix}").replace(aside + suffix)
    return Path(aside)
