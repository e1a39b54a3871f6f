"""SQL over a workspace. Connections are in memory, so readers never block the writer."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import duckdb

from ares_core.records.errors import InputError
from ares_core.storage.tables import pattern_of, views
from ares_core.storage.workspace import Workspace


class Reader(Protocol):
    def __call__(self, text: str, *parameters: object) -> list[dict[str, Any]]: ...


class Result(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]


def connect(workspace: str | Path = "ares-workspace") -> duckdb.DuckDBPyConnection:
    """Return a DuckDB connection with the workspace's views, which see new rounds as they land."""
    opened = Workspace.at(workspace)
    return _define(opened.root, _script(opened))


@contextmanager
def reading(
    workspace: Workspace, *, often: bool = False, about: Sequence[int] = ()
) -> Iterator[Reader]:
    """Yield a function that runs ARES's own SQL, and returns each row by column name.

    Defining the views opens every file, so those who read `often` share one database. Those who
    read `about` some rounds may not see what other rounds measured.
    """
    root = workspace.root
    with _shared(root, _script(workspace)).cursor() if often else connect(root) as connection:
        if about:
            connection.execute("SET VARIABLE ares_rounds = ?", [pattern_of(about)])

        def read(text: str, *parameters: object) -> list[dict[str, Any]]:
            try:
                table: Any = connection.sql(text, params=parameters).to_arrow_table()
            except (duckdb.IOException, duckdb.InvalidInputException) as error:
                raise _unreadable(root, error) from error
            return list(table.to_pylist())

        yield read


def query(workspace: Workspace, text: str) -> Result:
    """Run one statement that can read the workspace and write nothing."""
    with connect(workspace.root) as connection:
        root = workspace.root.as_posix()
        connection.execute("SET allowed_directories = ?", [[root, glob.escape(root)]])
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        try:
            # A SELECT can hide a COPY in its WITH clause; query() takes nothing that writes.
            table: Any = connection.sql("FROM query(?)", params=[text]).to_arrow_table()
        except duckdb.Error as error:
            offered = connection.execute("SHOW TABLES").fetchall()
            raise InputError(
                f"The query failed. {_gist(error)}\n"
                "Queries are read-only. Give one SELECT over the views: "
                f"{', '.join(name for (name,) in offered)}."
            ) from error
    columns = [column.to_pylist() for column in table.columns]
    return Result(table.column_names, list(zip(*columns, strict=True)))


def _script(workspace: Workspace) -> str:
    workspace.identity()
    workspace.ledger.verify()
    return views(workspace, glob.escape(workspace.root.as_posix()))


def _define(root: Path, script: str, settings: str = "") -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute(f"SET enable_progress_bar = false; {settings}")
    try:
        connection.execute(script)
    except duckdb.Error as error:
        raise _unreadable(root, error) from error
    return connection


@lru_cache(maxsize=1)
def _shared(root: Path, script: str) -> duckdb.DuckDBPyConnection:
    """It remembers each file's footer until the file changes, and none of its rows."""
    caches = "SET GLOBAL parquet_metadata_cache = true; SET enable_external_file_cache = false"
    return _define(root, script, caches)


def _unreadable(root: Path, error: duckdb.Error) -> InputError:
    return InputError(
        f"Cannot read the tables in {root}: {_gist(error)} "
        "Restore that file from a backup, or move it away."
    )


def _gist(error: duckdb.Error) -> str:
    return " ".join(str(error).partition("\n\n")[0].split())
