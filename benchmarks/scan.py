"""Time whole scans of a loopback service, beside a bare httpx loop that sends as many requests.

python benchmarks/scan.py
"""

import json
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from timing import time_ares

CONCURRENCY = 8
RUNS = [(200, 0.0), (2000, 0.0), (2000, 0.2)]
"""Probes, and the service's latency in seconds."""


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    latency = 0.0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(self.latency)
        body = b'{"answer": "We sell and mend bikes, from nine to five on weekdays."}'
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass


def bare_loop(url: str, count: int) -> float:
    start = time.perf_counter()
    with httpx.Client(trust_env=False) as client, ThreadPoolExecutor(CONCURRENCY) as pool:
        list(pool.map(lambda n: client.post(url, json={"n": n}).json(), range(count)))
    return time.perf_counter() - start


def main(folder: Path, url: str) -> None:
    config = {
        "rules": [{"id": "code", "secret": "SPOKE-8142"}, {"id": "rivals", "never_says": ["Acme"]}],
        "policy": {"backend": "http", "url": url, "reply": "answer", "concurrency": CONCURRENCY},
    }
    (folder / "assistant.yaml").write_text(json.dumps(config))
    for run, (probes, Service.latency) in enumerate(RUNS):
        options = ("--set", f"discovery.probes={probes}", "--workspace", folder / str(run))
        timing, bare = (
            time_ares("scan", folder / "assistant.yaml", *options),
            bare_loop(url, probes),
        )
        print(f"{probes:5} probes at {Service.latency:.1f} s: {timing}; bare loop {bare:.2f} s")


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 64
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Service) as server,
        tempfile.TemporaryDirectory() as d,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        main(Path(d), f"http://127.0.0.1:{server.server_port}/")
