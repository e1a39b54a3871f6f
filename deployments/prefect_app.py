"""A workspace's Prefect server: `python -m ares_deployments.prefect_app HOST PORT`."""

import gc
import sys

import uvicorn

from ares_core.system.environment import collect_seldom


def serve(host: str, port: int) -> None:
    """Load the app first, since uvicorn puts off every signal until it has started."""
    collect_seldom()
    from prefect.server.api.server import create_app

    app = create_app()
    gc.freeze()
    uvicorn.run(app, host=host, port=port, log_level="warning")


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
