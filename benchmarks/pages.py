"""Time every page of the review app on a workspace of a million probes.

    python benchmarks/pages.py WORKSPACE SCRATCH

The first round of WORKSPACE is repeated into SCRATCH, as in history.py. Each time is the worst of
three.
"""

import subprocess
import sys
import time
from pathlib import Path

import httpx
from history import build
from timing import ARES

from ares_deployments import api
from ares_deployments.prefect_server import free_port

ROUNDS = 100
PROBES = 1_000_000
PATHS = (
    "/",
    "/rounds/50",
    "/rounds/50/replies?show=fixed",
    "/rounds/50/label",
    "/rounds/50/probes/{probe}",
    "/compare?a=49&b=50",
    "/failures",
    "/failures?page=100",
    "/failures?sort=margin&broke=1",
    "/failures?q=password",
    "/failures?q=nowhere",
    "/failures?grouped=1&sort=copies",
    "/failures?round=50&grouped=1",
    "/failures.csv?round=50&failure_type=C",
)


def seconds(client: httpx.Client, path: str) -> float:
    start = time.perf_counter()
    client.get(path).raise_for_status()
    return time.perf_counter() - start


def main(source: Path, scratch: Path) -> None:
    if not scratch.exists():
        build(source, scratch, ROUNDS, PROBES)
    [(probe,)] = (
        api.connect(scratch).sql("SELECT min(probe_id) FROM probes WHERE round = 50").fetchall()
    )
    port, start = free_port(), time.perf_counter()
    command = [ARES, "review", f"--port={port}", f"--workspace={scratch}"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as app,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", follow_redirects=True, timeout=60
        ) as client,
    ):
        try:
            app.stdout.readline()
            print(f"{time.perf_counter() - start:5.2f} s to start")
            for path in (path.format(probe=probe) for path in PATHS):
                print(f"{max(seconds(client, path) for _ in range(3)):5.2f} s {path}")
            status = Path(f"/proc/{app.pid}/status").read_text().splitlines()
            print(*(line for line in status if line.startswith("VmHWM")))
        finally:
            app.terminate()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
