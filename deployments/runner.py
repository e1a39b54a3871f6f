"""The process that publishes the deployments, and starts their runs one at a time."""

import json
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import httpx
import prefect
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from ares_core.engine.assistant import rules_of
from ares_core.engine.job import Job, Plan
from ares_core.jobs import scheduled
from ares_core.jobs.lifecycle import settle
from ares_core.records import Status
from ares_core.records.errors import AresError
from ares_core.storage.rounds import Round
from ares_core.storage.workspace import BusyError, Workspace
from ares_deployments.configuration import load_config
from ares_deployments.entrypoints import FLOWS
from ares_flows.runtime import PrefectRuntime, show_decisions

NIGHTLY, BY_HAND = "nightly", "by-hand"
_LOOK_SECONDS = 3


def main(parameters: dict[str, Any]) -> None:
    config = load_config(parameters["config"], parameters["overrides"])
    workspace, schedule = Workspace.at(parameters["workspace"]), config.schedule
    plan = Plan(workspace, config, rules_of(config, workspace))
    _settle_if_idle(plan)
    threading.Thread(target=_keep_prefect_true, args=(plan,), daemon=True).start()

    shared: dict[str, Any] = {
        "parameters": parameters,
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    job = scheduled(config)
    nights = [Cron(schedule.cron, timezone=schedule.timezone)] if schedule.cron else []
    deployments: list[Any] = [
        FLOWS[job.kind].to_deployment(NIGHTLY, schedules=nights, paused=is_paused(job), **shared),
        *(flow.to_deployment(BY_HAND, **shared) for flow in FLOWS.values()),
    ]
    prefect.serve(*deployments, limit=1, pause_on_shutdown=False, print_starting_message=False)


def is_paused(job: Job) -> bool:
    """Whether a person has switched its nightly runs off, which a restart must not undo."""
    with prefect.get_client(sync_client=True) as client, suppress(ObjectNotFound):
        found = client.read_deployment_by_name(f"{FLOWS[job.kind].name}/{NIGHTLY}")
        return found.paused or any(not schedule.active for schedule in found.schedules)
    return False


def _settle_if_idle(plan: Plan) -> None:
    with suppress(BusyError), plan.workspace.writer():
        settle(plan, PrefectRuntime())


def _keep_prefect_true(plan: Plan) -> None:
    """A run that is killed outright cannot say so, and decisions are made outside Prefect."""
    ledger, shown = plan.workspace.ledger, None
    records: list[Round] = []
    while True:
        time.sleep(_LOOK_SECONDS)
        with suppress(AresError, OSError, httpx.HTTPError):
            if (changed := (ledger.root / "rounds").stat().st_mtime_ns) != shown:
                show_decisions(ledger, records := ledger.records())
                shown = changed
            if records and records[-1].status is Status.RUNNING:
                _settle_if_idle(plan)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
