"""`ares serve`: Prefect, its runner, MLflow and the review app, started and stopped together."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from prefect.settings import temporary_settings

from ares_core.config.operation import Schedule
from ares_core.engine.preflight import prepare
from ares_core.jobs import scheduled
from ares_core.jobs.round import Audit
from ares_core.records.errors import AresError, InputError
from ares_core.report.summaries import REVIEW_URL
from ares_core.secrecy.masking import gives_away
from ares_core.storage.mirror import mirror
from ares_core.storage.tracking import local_uri
from ares_core.storage.workspace import Workspace
from ares_core.system import progress
from ares_core.system.network import listen
from ares_core.system.supervisor import supervised
from ares_deployments.configuration import PRESETS, TRUSTED_OVERRIDES, load_config
from ares_deployments.prefect_server import (
    LOOPBACK,
    check_reachable,
    direct_if_loopback,
    outside_server,
    prefect_server,
    wait_until_healthy,
)
from ares_deployments.review.server import address_of, reviewing
from ares_deployments.runner import is_paused
from ares_deployments.starting import SERVED_WEBHOOK

_PASSWORD = "PREFECT_SERVER_API_AUTH_STRING"


def serve(
    config: str, overrides: list[str], folder: Path, host: str, port: int, mlflow_port: int
) -> None:
    settings, workspace = load_config(config, overrides), Workspace.at(folder)
    _check_schedule(settings.schedule)
    job = scheduled(settings)
    api, tracking = outside_server(), os.environ.get("MLFLOW_TRACKING_URI")
    # The review app asks for a token of its own. The others leave loopback only with a password.
    login = {"PREFECT_API_AUTH_STRING": key} if (key := os.environ.get(_PASSWORD)) else {}
    prefects_host = host if login else LOOPBACK
    if api:
        check_reachable(api)
    else:
        listen(prefects_host, port, "--port").close()
    if not tracking:
        listen(LOOPBACK, mlflow_port, "--mlflow-port").close()
    progress.note("Starting the servers.")
    with workspace.writer():
        prepare(job if settings.schedule.cron or job.is_light else Audit(), settings, workspace)
        mirror(workspace)
    if any(map(gives_away, overrides)):
        raise InputError("Prefect would store the secret that --set holds. Put it in the file.")

    parameters = {
        "config": config if config in PRESETS else str(Path(config).resolve()),
        "workspace": str(workspace.root),
        "overrides": overrides,
    }
    logs = workspace.root / "logs"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        children = {}
        if not api:
            ui = {"PREFECT_SERVER_UI_API_URL": "/api"}
            api, children["prefect"] = stack.enter_context(
                prefect_server(workspace, prefects_host, port, ui)
            )
        env = {"PREFECT_API_URL": api} | (login if children else {})
        if not os.environ.get("PREFECT_PROFILE"):
            env["PREFECT_HOME"] = str(workspace.root / "prefect")
        listener = stack.enter_context(_review_port(host, port))
        env |= {
            TRUSTED_OVERRIDES: json.dumps(overrides),
            SERVED_WEBHOOK: settings.notify.webhook_env or "",
            REVIEW_URL: os.environ.get(REVIEW_URL) or address_of(host, listener),
        }
        stack.enter_context(direct_if_loopback(api))
        runner = ["-m", "ares_deployments.runner", json.dumps(parameters)]
        children["runner"] = stack.enter_context(supervised(runner, logs / "runner.log", env))
        if not tracking:
            tracking, children["mlflow"] = stack.enter_context(_mlflow(workspace, mlflow_port))

        cron, zone = settings.schedule.cron, settings.schedule.timezone
        print(f"Prefect UI:  {api.removesuffix('/api')}/deployments")
        print(f"MLflow UI:   {tracking if tracking.startswith('http') else 'not started'}")
        plan = f"{cron} ({zone}), for the job {job.deployment or job.kind}" if cron else "none"
        with temporary_settings({"api.url": api}, set_defaults={"api.auth_string": key}):
            plan += ", but paused in the Prefect UI" * bool(cron and is_paused(job))
        print(f"Schedule:    {plan}", flush=True)
        stack.enter_context(reviewing(workspace, host, listener))
        progress.note(f"Logs are in {logs}. Ctrl-C stops everything.")
        while not (dead := [name for name, child in children.items() if child.poll() is not None]):
            time.sleep(1)
        raise AresError(f"The {dead[0]} process ended. Its log is {logs / dead[0]}.log.")


@contextmanager
def _mlflow(workspace: Workspace, port: int) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    url, log = f"http://{LOOPBACK}:{port}", workspace.root / "logs" / "mlflow.log"
    arguments = [
        *("-m", "mlflow", "server", "--host", LOOPBACK, "--port", str(port), "--workers", "1"),
        *("--backend-store-uri", local_uri(workspace)),
        *("--artifacts-destination", (workspace.root / "mlflow").as_uri()),
    ]
    with supervised(arguments, log, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}) as process:
        wait_until_healthy("MLflow", f"{url}/health", process, log)
        yield url, process


def _review_port(host: str, prefects: int) -> socket.socket:
    """No flag names it, so a port that is taken must not stop the rest."""
    with suppress(InputError, OverflowError):
        return listen(host, prefects + 2, "--port")
    return listen(host, 0, "--host")


def _check_schedule(schedule: Schedule) -> None:
    from prefect.schedules import Cron

    try:
        if schedule.cron:
            Cron(schedule.cron, timezone=schedule.timezone)
    except ValueError as error:
        raise InputError(
            f"schedule.cron is {schedule.cron!r}. Give five fields, such as '0 2 * * *'."
        ) from error
