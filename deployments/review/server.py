"""Serve the app: by itself, or beside the servers of `ares serve`."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from ares_core.records.errors import AresError
from ares_core.storage.sql import reading
from ares_core.storage.workspace import Workspace
from ares_deployments.prefect_server import reachable
from ares_deployments.review.app import create_app
from ares_deployments.review.guard import LOCAL_NAMES


def address_of(host: str, listener: socket.socket) -> str:
    return f"http://{reachable(host)}:{listener.getsockname()[1]}"


@contextmanager
def reviewing(
    workspace: Workspace, host: str, listener: socket.socket
) -> Iterator[threading.Thread]:
    with suppress(AresError), reading(workspace, often=True):
        pass  # The first page need not wait for the views, and can explain any fault.
    token = None if host in LOCAL_NAMES else secrets.token_urlsafe(24)
    server = uvicorn.Server(
        uvicorn.Config(create_app(workspace, token), log_level="error", access_log=False)
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    address = address_of(host, listener)
    print(f"Review:      {address}" + (f" (token: {token})" if token else ""), flush=True)
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join(5)
