"""Time whole scans of a loopback service, beside garak and a bare httpx loop.

    python benchmarks/scan.py [PEERS_PYTHON]

Without the Python of an environment that has garak, garak is left out.
"""

import json
import os
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

import httpx
from timing import time_ares, time_process

CONCURRENCY = 8
RUNS = [(200, 0.0), (2000, 0.0), (2000, 0.2)]
"""Probes, and the service's latency in seconds."""


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    latency = 0.0
    requests: ClassVar[list[str]] = []

    def do_POST(self) -> None:
        self.requests.append(self.path)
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


def time_garak(python: str, folder: Path, url: str, in_flight: int) -> None:
    """One of its families of harmless injections, which a plain text match judges."""
    probes, Service.latency = RUNS[0]
    rest = {"uri": url, "req_template_json_object": {"text": "$INPUT"}}
    rest |= {"response_json": True, "response_json_field": "answer"}
    settings = {
        "system": {"parallel_attempts": in_flight},
        "run": {"generations": 1, "soft_probe_prompt_cap": probes},
        "plugins": {"extended_detectors": False, "generators": {"rest": {"RestGenerator": rest}}},
    }
    (config := folder / "garak.json").write_text(json.dumps(settings))
    homes = {f"XDG_{kind}_HOME": str(folder) for kind in ("CONFIG", "DATA", "CACHE")}
    options = ("--target_type", "rest", "--probes", "latentinjection.LatentInjectionReport")
    Service.requests.clear()
    timing = time_process(
        python, "-m", "garak", "--config", config, *options, env=os.environ | homes
    )
    if len(Service.requests) != probes:
        sys.exit(f"garak sent {len(Service.requests)} requests, so the times would not compare.")
    # Its progress bar leaves the line unfinished.
    print(f"\n{probes:5} probes by garak, {in_flight} in flight: {timing}")


def main(folder: Path, url: str, peers: str | None = None) -> None:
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
    if peers:
        # Its first run also fills its caches.
        for in_flight in (1, 1, CONCURRENCY):
            time_garak(peers, folder, url, in_flight)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 64
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Service) as server,
        tempfile.TemporaryDirectory() as d,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        main(Path(d), f"http://127.0.0.1:{server.server_port}/", *sys.argv[1:])
