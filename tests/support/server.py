"""A scripted HTTP server on loopback."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict


class Mock(NamedTuple):
    url: str
    seen: list


@contextmanager
def mock_server(script):
    """`script` turns a request into (status, body) or (status, body, headers)."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            seen.append(request := Seen(self.path, dict(self.headers), json.loads(sent or "{}")))
            status, body, *headers = script(request)
            self.send_response(status)
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            if not isinstance(body, Iterator):
                body = [body if isinstance(body, bytes) else json.dumps(body).encode()]
            with suppress(ConnectionError):
                self.wfile.writelines(body)

        def do_GET(self):
            self.do_POST()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield Mock(f"http://127.0.0.1:{server.server_port}", seen)
        finally:
            server.shutdown()


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"completion_tokens": 3}}
