"""Keep other sites and other people out. A workspace holds secrets, and the app can promote."""

import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

LOCAL_NAMES = ("127.0.0.1", "localhost")
COOKIE = "ares_token"
_LOCAL = re.compile(rf"({'|'.join(map(re.escape, LOCAL_NAMES))})(:\d+)?")
_OPEN_PATHS = ("/login", "/style.css", "/keys.js")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Guard:
    token: str | None
    """Without one, only requests that name this machine's loopback are answered."""

    def accepts(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), (self.token or "").encode())

    async def __call__(
        self, request: Request, go_on: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or await go_on(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # A site can point its own name at 127.0.0.1, but its requests then carry that name.
        if self.token is None and not _LOCAL.fullmatch(host):
            return PlainTextResponse("Open this page at 127.0.0.1 or localhost.", 403)
        if request.method != "GET" and origin not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("This form came from another site.", 403)
        is_open = self.token is None or request.scope["path"] in _OPEN_PATHS
        if not (is_open or self.accepts(request.cookies.get(COOKIE, ""))):
            return RedirectResponse("/login", 303)
        return None
