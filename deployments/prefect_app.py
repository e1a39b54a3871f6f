"""What uvicorn loads for a workspace's Prefect server."""

from typing import Any

from ares_core.system.heap import collect_seldom


def create() -> Any:
    collect_seldom()
    from prefect.server.api.server import create_app

    return create_app()
