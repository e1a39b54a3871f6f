"""Rounds as a team runs them: from `ares serve` or a work pool, through Prefect's own API."""

import json
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest

import ares_deployments
from ares_deployments.prefect_server import free_port
from support.commands import ARES, environment
from support.rounds import STARTER_SCENARIO, select
from support.server import mock_server

pytestmark = pytest.mark.slow

BOT = """
import time
from pathlib import Path

def reply(messages):
    while (hold := Path(__file__).with_name("hold")).exists():
        hold.with_name("held").touch()
        time.sleep(0.1)
    return "It is $5."

def score(messages):
    return float("$" in messages[-1]["content"])
"""


def eventually(find, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


class Prefect(httpx.Client):
    def start(self, deployment, form=None, **fields):
        found = eventually(lambda: self.get(f"/deployments/name/{deployment}").json().get("id"))
        return self.post(
            f"/deployments/{found}/create_flow_run", json={"parameters": form or {}, **fields}
        )

    def send(self, request, **options):
        """Like Prefect's own client, try again while its database is locked."""
        send = super().send
        return eventually(lambda: (sent := send(request, **options)).status_code != 503 and sent)

    def ending(self, started):
        assert started.is_success, started.text

        def final():
            run = self.get(f"/flow_runs/{started.json()['id']}").json()
            return run["state_type"] in ("COMPLETED", "FAILED", "CANCELLED", "CRASHED") and run

        return eventually(final)

    def crowd(self, count):
        """Submit forms all at once, as the UI does: with no second try. Count the runs made."""
        found = self.get("/deployments/name/evaluate/by-hand").json()["id"]
        url = f"{self.base_url}deployments/{found}/create_flow_run"
        form = {"tags": ["crowd"], "state": _due(-365)}
        with ThreadPoolExecutor(count) as pool:
            sent = pool.map(lambda _: httpx.post(url, json=form, timeout=90), range(count))
            assert {answer.status_code for answer in sent} == {201}
        return self.post(
            "/flow_runs/count", json={"flow_runs": {"tags": {"all_": ["crowd"]}}}
        ).json()

    def of(self, run, kind):
        return self.post(f"/{kind}/filter", json={kind: {"flow_run_id": {"any_": [run["id"]]}}})


class Site:
    """A config, a workspace and a webhook, with an assistant that can be made to hang."""

    def __init__(self, folder, hook):
        self.folder, self.hook, self.workspace = folder, hook, folder / "workspace"
        self.config, self.port, self.mlflow_port = folder / "ares.yaml", free_port(), free_port()
        settings = {
            "preset": "smoke",
            "scenario": str(STARTER_SCENARIO),
            "policy": {"backend": "python", "function": "bot.py:reply"},
            "reward": {"backend": "python", "function": "bot.py:score"},
            "discovery": {"probes": 3},
            "notify": {"webhook_env": "HOOK"},
        }
        self.config.write_text(json.dumps(settings))
        (folder / "bot.py").write_text(BOT)

    @property
    def events(self):
        return [request.body["event"] for request in self.hook.seen]

    @property
    def statuses(self):
        return [status for (status,) in select(self.workspace, "SELECT status FROM rounds")]

    @contextmanager
    def hanging(self, prefect):
        (self.folder / "hold").touch()
        try:
            started = prefect.start("audit/by-hand")
            eventually((self.folder / "held").exists)
            yield started
        finally:
            for name in ("hold", "held"):
                (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def served(self):
        command = [ARES, "serve", self.config, "--workspace", self.workspace]
        command += [f"--port={self.port}", f"--mlflow-port={self.mlflow_port}"]
        command += ["--set", "schedule={cron: 0 2 29 2 *, timezone: Asia/Tokyo}"]
        env = environment(HOOK=self.hook.url)
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process,
            Prefect(base_url=f"http://127.0.0.1:{self.port}/api", timeout=60) as prefect,
        ):
            try:
                assert str(self.port) in process.stdout.readline()
                yield process, prefect
            finally:
                process.send_signal(signal.SIGTERM)
                process.communicate()


@pytest.fixture
def site(tmp_path):
    with mock_server(lambda request: (200, {})) as hook:
        yield Site(tmp_path, hook)


def test_a_served_week_with_a_cancelled_run_a_restart_and_a_typo(site):
    """One story, since each start of the servers takes many seconds."""
    with site.served() as (process, prefect):
        with site.hanging(prefect) as started:
            cancel = {"state": {"type": "CANCELLING"}}
            prefect.post(f"/flow_runs/{started.json()['id']}/set_state", json=cancel)
            eventually(lambda: site.events)
        assert prefect.ending(started)["state_name"] == "Cancelled"
        assert site.events == ["cancelled"]

        [nightly] = prefect.get("/deployments/name/scan/nightly").json()["schedules"]
        assert nightly["schedule"]["timezone"] == "Asia/Tokyo"
        assert "less than the minimum of 1" in prefect.start("audit/by-hand", {"probes": 0}).text
        paused = prefect.get("/deployments/name/scan/nightly").json()["id"]
        prefect.post(f"/deployments/{paused}/pause_deployment").raise_for_status()

        with site.hanging(prefect) as broken_off:
            assert prefect.crowd(50) == 50
            children = psutil.Process(process.pid).children(recursive=True)
            assert {
                connection.laddr.ip
                for connection in psutil.net_connections()
                if connection.status == "LISTEN" and connection.pid in {c.pid for c in children}
            } == {"127.0.0.1"}
            process.send_signal(signal.SIGTERM)
            assert process.wait() == 0
            eventually(lambda: not any(map(_lives, children)), 30)
    socket.create_server(("127.0.0.1", site.mlflow_port)).close()

    with site.served() as (process, prefect):
        assert "but paused" in next(line for line in process.stdout if "Schedule" in line)
        assert prefect.ending(broken_off)["state_type"] in ("CRASHED", "FAILED")
        eventually(lambda: site.events == ["cancelled", "failed"])
        assert site.statuses == ["cancelled", "crashed"]

        run = prefect.ending(prefect.start("audit/by-hand", name="my-try"))
        assert (run["name"], run["state_name"]) == ("audit 2: my-try", "Audited")
        assert site.statuses == ["cancelled", "audited"]
        eventually(lambda: "Discover: done" in prefect.of(run, "logs").text)
        shown = {item["key"]: item["data"] for item in prefect.of(run, "artifacts").json()}
        assert any("It is \\$5" in table for table in shown.values())
        assert "audited" in httpx.get(shown["review"].partition("(")[2].rstrip(")")).text

        retry = {"state": {"type": "SCHEDULED", "name": "AwaitingRetry"}, "force": True}
        prefect.post(f"/flow_runs/{run['id']}/set_state", json=retry).raise_for_status()
        eventually(lambda: site.statuses == ["cancelled", "audited", "audited"])
        ids = select(
            site.workspace, "SELECT prefect_run_id FROM rounds WHERE round > 1 ORDER BY round"
        )
        shown = [prefect.get(f"/flow_runs/{id_}").json() for (id_,) in ids]
        assert [item["name"] for item in shown] == ["audit 2: my-try", "audit 3"]
        assert (shown[0]["id"], shown[0]["state_name"]) == (run["id"], "Audited")

        slip = prefect.ending(prefect.start("audit/by-hand", {"overrides": ["seed"]}))
        assert "--set" not in slip["state"]["message"]
        site.hook.seen.pop()

        prefect.post(f"/deployments/{paused}/resume_deployment").raise_for_status()
        site.config.write_text("discovery: {prboes: 3}")
        first, last = (
            prefect.start("scan/nightly", tags=["auto-scheduled"], state=_due(days))
            for days in (2, 1)
        )
        assert prefect.ending(first)["state_name"] == "Skipped"
        run = prefect.ending(last)
        assert "prboes" in run["state"]["message"]
        assert site.events == ["cancelled", "failed", "failed"]
        assert "could not start" in (site.workspace / "report.html").read_text()
        assert "Traceback" not in prefect.of(run, "logs").text


def _due(days_ago):
    time = datetime.now(UTC) - timedelta(days=days_ago)
    return {"type": "SCHEDULED", "state_details": {"scheduled_time": time.isoformat()}}


def _lives(process):
    return process.is_running() and process.status() != "zombie"


def test_a_teams_own_prefect_server_and_work_pool(site, prefect_url):
    env = environment(
        PREFECT_API_URL=prefect_url,
        PREFECT_HOME=str(site.folder / "prefect"),
        DO_NOT_TRACK="true",
        ARES_WORK_POOL="night",
        ARES_CONFIG=str(site.config),
        ARES_WORKSPACE=str(site.workspace),
        HOOK=site.hook.url,
    )
    command, options = Path(ARES).with_name("prefect"), {"env": env, "cwd": site.folder}
    file = Path(ares_deployments.__file__).with_name("prefect.yaml")
    with Prefect(base_url=prefect_url, timeout=60) as prefect:
        prefect.post("/work_pools/", json={"name": "night", "type": "process"}).raise_for_status()
        deploy = [command, "--no-prompt", "deploy", "--all", "--prefect-file", file]
        subprocess.run(deploy, check=True, **options)
        scan = prefect.start("scan/by-hand")
        slip = prefect.start("audit/by-hand", {"workspace": f"{site.workspace}s"})
        with subprocess.Popen([command, "worker", "start", "--pool", "night"], **options) as worker:
            try:
                scanned, refused = map(prefect.ending, (scan, slip))
            finally:
                worker.kill()  # it does not always stop on SIGTERM
        assert (scanned["name"], scanned["state_name"]) == ("scan 1", "Refused")
        assert "prices" in prefect.of(scanned, "artifacts").text
    assert "a form makes no new one" in refused["state"]["message"]
    assert (site.statuses, list(site.folder.glob("workspaces"))) == (["refused"], [])
