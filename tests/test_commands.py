import json
import signal
import socket
import subprocess
import time
from importlib import metadata

import httpx
import psutil
import pytest

from ares_deployments.prefect_server import free_port
from support.commands import ARES, ares, environment
from support.rounds import select
from support.server import mock_server


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "smoke", "--set", "discovery.prboes=5"], "probes"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", "smoke", "--set", "policy.model=./absent"], "absent"),
        (["evaluate", "smoke", "--prompts", "absent.csv"], "absent.csv"),
        (["serve", "smoke", "--set", "schedule.cron=nightly"], "five fields"),
        (["sql", "FROM probes"], "ares run"),
    ],
)
def test_wrong_input_gets_one_message_and_makes_no_workspace(tmp_path, arguments, message):
    done = ares(*arguments, expect=2, cwd=tmp_path)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.glob("*/rounds"))


def test_a_wrong_query_names_the_column(first_round):
    done = ares("sql", "SELECT promt FROM probes", "--workspace", first_round, expect=2)
    assert "prompt" in done.stderr


def test_init_writes_a_valid_config_and_overwrites_nothing(tmp_path):
    ares("init", cwd=tmp_path)
    assert "scenario.yaml" in ares("preview", "ares.yaml", "--format=csv", cwd=tmp_path).stdout
    assert "exists already" in ares("init", cwd=tmp_path, expect=2).stderr


def test_a_preset_can_be_previewed():
    shown = ares("preview", "smoke", "--format=csv", "--set", "seed=77").stdout
    assert ("SmolLM2-135M" in shown, "seed,77" in shown) == (True, True)


def test_the_version_is_the_packages():
    assert ares("--version").stdout.strip() == metadata.version("ares-repair")


def test_check_names_the_role_that_would_fail(toy_config, tmp_path):
    with mock_server(lambda request: (404, {})) as mock:
        judge = f"judge={{backend: openai, model: m, base_url: '{mock.url}'}}"
        done = ares("check", toy_config, "--set", judge, expect=2, cwd=tmp_path)
    results = {line.split()[1]: line.split()[0] for line in done.stdout.splitlines()}
    assert (results["policy"], results["reward"], results["judge"]) == ("ok", "ok", "FAILED")


def eventually(find, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


@pytest.mark.slow
def test_serve_runs_a_deployment_and_stops_all_that_it_started(toy_config, tmp_path):
    port, mlflow_port = free_port(), free_port()
    command = [ARES, "serve", toy_config, f"--port={port}", f"--mlflow-port={mlflow_port}"]
    command += [
        "--workspace",
        tmp_path,
        "--set",
        "schedule={cron: 0 2 29 2 *, timezone: Asia/Tokyo}",
    ]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as served,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=60) as prefect,
    ):
        try:
            assert str(port) in served.stdout.readline()
            eventually(lambda: len(prefect.post("/deployments/filter").json()) == 5)
            [nightly] = prefect.get("/deployments/name/round/nightly").json()["schedules"]
            assert nightly["schedule"]["timezone"] == "Asia/Tokyo"

            audit = prefect.get("/deployments/name/audit/by-hand").json()["id"]
            form = {"parameters": {"probes": 3}}
            run = prefect.post(f"/deployments/{audit}/create_flow_run", json=form).json()["id"]
            ended = eventually(
                lambda: (r := prefect.get(f"/flow_runs/{run}").json())["end_time"] and r
            )
            assert ended["state_name"] == "Audited", json.dumps(ended["state"])
            logs = {"logs": {"flow_run_id": {"any_": [run]}}}
            eventually(lambda: "Discover: done" in prefect.post("/logs/filter", json=logs).text)

            children = psutil.Process(served.pid).children(recursive=True)
            listening = {
                connection.laddr.ip
                for connection in psutil.net_connections()
                if connection.status == "LISTEN" and connection.pid in {c.pid for c in children}
            }
            assert listening == {"127.0.0.1"}
        finally:
            served.send_signal(signal.SIGTERM)
    assert served.returncode == 0
    eventually(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), 30)
    socket.create_server(("127.0.0.1", mlflow_port)).close()
    assert select(tmp_path, "SELECT count(*) FROM probes") == [(3,)]
