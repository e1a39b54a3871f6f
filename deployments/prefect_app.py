"""A workspace's Prefect server: `python -m ares_deployments.prefect_app HOST PORT`."""

import asyncio
import gc
import random
import sys
import time
from dataclasses import dataclass

import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ares_core.system.environment import collect_seldom

_PATIENCE_SECONDS = 60


def serve(host: str, port: int) -> None:
    """Load the app first, since uvicorn puts off every signal until it has started."""
    collect_seldom()
    from prefect.server.api.server import create_app

    app = Patient(create_app())
    gc.freeze()
    uvicorn.run(app, host=host, port=port, log_level="warning")


@dataclass(frozen=True)
class Patient:
    """While SQLite is busy, Prefect answers 503. Its client tries again, and its UI does not."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await self.app(scope, receive, send)
            return
        body, deadline = await Request(scope, receive).body(), time.monotonic() + _PATIENCE_SECONDS
        unread: list[Message] = []
        answer: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def hold(message: Message) -> None:
            answer.append(message)

        while not answer or (answer[0]["status"] == 503 and time.monotonic() < deadline):
            await asyncio.sleep(random.uniform(0.05, 0.5) * bool(answer))
            unread[:], answer[:] = [{"type": "http.request", "body": body}], []
            try:
                await self.app(dict(scope), replay, hold)
            except Exception:  # Starlette raises an error again once it has answered for it.
                if not answer:
                    raise
        for message in answer:
            await send(message)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
