"""A Prefect server whose data lives in the workspace."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib import import_module
from pathlib import Path

import httpx
from filelock import FileLock

from ares_core.engine.job import Plan
from ares_core.records.errors import AresError
from ares_core.storage.files import set_aside_if_damaged
from ares_core.storage.mirror import mirror
from ares_core.storage.workspace import Workspace
from ares_core.system import progress
from ares_core.system.environment import overridden
from ares_core.system.network import is_loopback, without_proxy
from ares_core.system.supervisor import supervised

Server = tuple[str, subprocess.Popen[bytes]]
"""Its API's address, and its process."""

LOOPBACK = "127.0.0.1"
PRIVATE = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_UI_ENABLED": "false",
    "PREFECT__SERVER_EPHEMERAL": "1",
}
_START_SECONDS = 180
_RECORD_SECONDS = 20


def outside_server() -> str | None:
    """A profile must be named. One that is merely active would send replies there unasked."""
    if (url := os.environ.get("PREFECT_API_URL")) or not os.environ.get("PREFECT_PROFILE"):
        return url
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def orchestration(workspace: Workspace, prepare: Callable[[], Plan]) -> Iterator[Plan]:
    """Let flows run: on the user's server, or else on a private one, which starts meanwhile."""
    if url := outside_server():
        plan = prepare()
        check_reachable(url)
        with direct_if_loopback(url):
            yield plan
        return
    with (
        _tidied_if_refused(workspace),
        starting(workspace, LOOPBACK, free_port(), PRIVATE) as server,
    ):
        plan = prepare()
        os.environ.setdefault("PREFECT_HOME", str(workspace.root / "prefect"))
        import_module("ares_flows.runtime")
        mirror(workspace)
        url, _ = server()
        from prefect.settings import temporary_settings

        with temporary_settings({"api.url": url}):
            try:
                yield plan
            finally:
                wait_until_recorded()


@contextmanager
def _tidied_if_refused(workspace: Workspace) -> Iterator[None]:
    """A config that is refused makes no workspace, so its server leaves nothing behind either."""
    new = [path for name in ("prefect", "logs") if not (path := workspace.root / name).exists()]
    try:
        yield
    finally:
        if not workspace.exists:
            for path in new:
                shutil.rmtree(path, ignore_errors=True)


@contextmanager
def prefect_server(
    workspace: Workspace, host: str, port: int, env: dict[str, str]
) -> Iterator[Server]:
    with starting(workspace, host, port, env) as server:
        yield server()


@contextmanager
def starting(
    workspace: Workspace, host: str, port: int, env: dict[str, str]
) -> Iterator[Callable[[], Server]]:
    """Start a server, and yield a function that waits until it answers."""
    home, log = workspace.root / "prefect", workspace.root / "logs" / "prefect.log"
    home.mkdir(parents=True, exist_ok=True)
    settings = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": (
            "prefect.server.concurrency.lease_storage.filesystem"
        ),
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    }
    app = ["-m", "ares_deployments.prefect_app", host, str(port)]
    url = f"http://{reachable(host)}:{port}/api"
    # Two servers that both create the database both fail.
    with overridden(without_proxy(reachable(host))), FileLock(home / "start.lock") as lock:
        _replace_if_damaged(home / "prefect.db")
        with supervised(app, log, settings | env) as process:

            def when_ready() -> Server:
                wait_until_healthy("Prefect", f"{url}/health", process, log)
                lock.release()
                return url, process

            yield when_ready


def _replace_if_damaged(database: Path) -> None:
    if aside := set_aside_if_damaged(database):
        progress.note(
            f"{database} is damaged. It is kept as {aside.name}, and a new one is made. "
            "It held only the history in Prefect's UI; no round or result is lost."
        )


def direct_if_loopback(url: str) -> AbstractContextManager[None]:
    """Keep this process and its children from asking a proxy for a server on this machine."""
    host = httpx.URL(url).host
    return overridden(without_proxy(host) if is_loopback(host) else {})


def wait_until_healthy(name: str, url: str, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(url).is_success:
                    return
            time.sleep(0.1)
    raise AresError(f"The {name} server did not start. Its log is {log}.")


def reachable(host: str) -> str:
    return LOOPBACK if host == "0.0.0.0" else host


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def check_reachable(url: str) -> None:
    from prefect import get_client

    with direct_if_loopback(url), get_client(sync_client=True) as client:
        if client.api_healthcheck():
            raise AresError(
                f"No Prefect server answers at {url}. "
                "Start it, or unset PREFECT_API_URL and PREFECT_PROFILE."
            )


def wait_until_recorded() -> None:
    """Task runs reach the server as events, and a quick exit would lose the last of them."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=_RECORD_SECONDS)
    time.sleep(0.3)  # for them to reach the server's recorder, which saves them as it stops
