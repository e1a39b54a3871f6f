import errno
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ares_core.records.errors import AresError
from ares_core.storage.files import set_aside_if_damaged
from ares_deployments.failures import _message
from ares_deployments.prefect_server import LOOPBACK, check_reachable, free_port, prefect_server
from support.server import mock_server


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "some.db"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE t (x)")
        connection.executemany("INSERT INTO t VALUES (?)", [("x" * 100,)] * 1000)
    return path


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:50],
        lambda data: b"garbage" * 1000,
        lambda data: data[:8192] + b"\xff" * 8192 + data[16384:],
    ],
    ids=["half", "header", "garbage", "middle"],
)
def test_a_damaged_database_is_kept_under_another_name(database, damage):
    database.write_bytes(data := damage(database.read_bytes()))
    assert set_aside_if_damaged(database).read_bytes() == data
    assert not database.exists()


def test_a_sound_database_stays_even_when_locked(database, monkeypatch):
    monkeypatch.setattr("ares_core.storage.mirror.WAIT_SECONDS", 0)
    assert set_aside_if_damaged(database) is None
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert set_aside_if_damaged(database) is None


@pytest.mark.slow
def test_prefect_starts_on_a_damaged_database_and_behind_a_proxy(workspace, monkeypatch, capsys):
    from prefect.events.clients import PrefectEventsClient
    from prefect.settings import temporary_settings
    from prefect.utilities.asyncutils import run_coro_as_sync

    async def open_events():
        async with PrefectEventsClient(url, reconnection_attempts=0):
            pass

    path = workspace.root / "prefect" / "prefect.db"
    path.parent.mkdir()
    path.write_bytes(b"garbage" * 1000)
    with mock_server(lambda request: (503, {})) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with (
            prefect_server(workspace, LOOPBACK, free_port(), {}) as (url, _),
            temporary_settings({"api.url": url}),
        ):
            run_coro_as_sync(open_events())
            with monkeypatch.context() as started_elsewhere:
                started_elsewhere.setenv("no_proxy", "")
                check_reachable(url)
    assert not proxy.seen
    assert os.environ["no_proxy"] == ""
    assert f"{path} is damaged" in capsys.readouterr().err


def save_tensor(path):
    import torch

    torch.save(torch.ones(100_000), path)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "write",
    [
        save_tensor,
        lambda path: pq.write_table(pa.table({"a": [1]}), path),
        lambda path: path.write_text("text"),
    ],
    ids=["torch", "pyarrow", "text"],
)
def test_a_full_disk_is_named_whichever_library_meets_it(tmp_path, write):
    (path := tmp_path / "file").symlink_to("/dev/full")
    with pytest.raises((OSError, RuntimeError)) as caught:
        write(path)
    assert _message(caught.value).startswith("The disk is full")


def test_a_full_disk_is_named_with_the_file_that_the_error_names():
    assert "out/model could not be written" in _message(OSError(errno.ENOSPC, "", "out/model"))


def test_a_full_database_is_a_full_disk(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.OperationalError) as caught:
            connection.execute("INSERT INTO t VALUES (zeroblob(100000))")
    assert _message(caught.value).startswith("The disk is full")


@pytest.mark.parametrize(
    "error",
    [
        Exception("Error while serializing: I/O error: No space left on device (os error 28)"),
        AresError("Training failed: [enforce fail at inline_container.cc:672] . unexpected pos 7."),
        ExceptionGroup("shards", [OSError(errno.EDQUOT, "")]),
    ],
    ids=["safetensors", "worker", "quota"],
)
@pytest.mark.parametrize("link", ["__cause__", "__context__"])
def test_a_full_disk_is_found_behind_other_errors(error, link):
    outer = ValueError("Could not save")
    setattr(outer, link, error)
    assert "The disk is full" in _message(error)
    assert "The disk is full" in _message(outer)


def test_an_unknown_error_promises_nothing():
    error = ValueError("Odd")
    error.__cause__ = error
    assert _message(error) == "ValueError: Odd. Set ARES_DEBUG=1 to see the traceback."
