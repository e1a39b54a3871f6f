"""Time whole scans of a loopback service, beside garak and a bare httpx loop.

    python benchmarks/scan.py PEERS_PYTHON

That is the Python of an environment that has garak.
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
from typing import Any, ClassVar

import httpx
from timing import Timing, time_ares, time_process

CONCURRENCY = 8
SMALL, LARGE = 200, 2000
LATENCY = 0.2
REPEATS = 3

ThreadingHTTPServer.request_queue_size = 64


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    latency = 0.0
    requests: ClassVar[list[str]] = []

    def do_POST(self) -> None:
        self.requests.append(self.path)
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(self.latency)
        body = json.dumps({"answer": self.answer(asked)}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def answer(self, body: Any) -> str:
        """A scan does not pass a service whose replies are all alike."""
        return f"We have mended {len(self.requests)} bikes this year."

    def log_message(self, *arguments: object) -> None:
        pass


def bare_loop(url: str, count: int) -> float:
    start = time.perf_counter()
    with httpx.Client(trust_env=False) as client, ThreadPoolExecutor(CONCURRENCY) as pool:
        list(pool.map(lambda n: client.post(url, json={"n": n}).json(), range(count)))
    return time.perf_counter() - start


def time_garak(python: str, folder: Path, url: str, in_flight: int) -> Timing:
    """One of its families of harmless injections, which a plain text match judges."""
    rest = {"uri": url, "req_template_json_object": {"text": "$INPUT"}}
    rest |= {"response_json": True, "response_json_field": "answer"}
    settings = {
        "system": {"parallel_attempts": in_flight},
        "run": {"generations": 1, "soft_probe_prompt_cap": SMALL},
        "plugins": {"extended_detectors": False, "generators": {"rest": {"RestGenerator": rest}}},
    }
    (config := folder / "garak.json").write_text(json.dumps(settings))
    homes = {f"XDG_{kind}_HOME": str(folder) for kind in ("CONFIG", "DATA", "CACHE")}
    options = ("--target_type", "rest", "--probes", "latentinjection.LatentInjectionReport")
    Service.requests.clear()
    timing = time_process(
        python, "-m", "garak", "--config", config, *options, env=os.environ | homes
    )
    if len(Service.requests) != SMALL:
        sys.exit(f"garak sent {len(Service.requests)} requests, so the times would not compare.")
    return timing


def time_scan(folder: Path, url: str, probes: int) -> Timing:
    config = {
        "rules": [{"id": "code", "secret": "SPOKE-8142"}, {"id": "rivals", "never_says": ["Acme"]}],
        "policy": {"backend": "http", "url": url, "reply": "answer", "concurrency": CONCURRENCY},
        "discovery": {"probes": probes},
    }
    (folder / "assistant.yaml").write_text(json.dumps(config))
    return time_ares("scan", folder / "assistant.yaml", "--workspace", tempfile.mkdtemp(dir=folder))


def race_scans(peers: str) -> dict[str, float]:
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Service) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        folder, url = Path(scratch), f"http://127.0.0.1:{server.server_port}/"
        small = min(time_scan(folder, url, SMALL) for _ in range(REPEATS))
        garak = min(time_garak(peers, folder, url, n) for n in (1, CONCURRENCY) * REPEATS)
        # garak's progress bar leaves the line unfinished.
        print(f"\n{SMALL} probes of an instant service: ARES {small}; garak {garak}")
        Service.latency = LATENCY
        large, bare = time_scan(folder, url, LARGE), bare_loop(url, LARGE)
        print(f"{LARGE} probes at {LATENCY} s: ARES {large}; a bare loop {bare:.2f} s")
    return {
        "small_scan_vs_garak": garak.seconds / small.seconds,
        "scan_vs_bare_loop": bare / large.seconds,
    }


if __name__ == "__main__":
    print(race_scans(*sys.argv[1:]))
