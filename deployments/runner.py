"""The process that publishes the deployments, and starts their runs one at a time."""

import json
import sys
from typing import Any

import prefect
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from ares_deployments import entrypoints
from ares_deployments.configuration import load_config

NIGHTLY, BY_HAND = "nightly", "by-hand"


def main(parameters: dict[str, Any]) -> None:
    schedule = load_config(parameters["config"], parameters["overrides"]).schedule
    flows: list[prefect.Flow[..., Any]] = [
        entrypoints.round_flow,
        entrypoints.audit_flow,
        entrypoints.repair_flow,
        entrypoints.evaluate_flow,
    ]
    shared: dict[str, Any] = {
        "parameters": parameters,
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    nights = [Cron(schedule.cron, timezone=schedule.timezone)] if schedule.cron else []
    deployments: list[Any] = [
        entrypoints.round_flow.to_deployment(NIGHTLY, schedules=nights, **shared),
        *(flow.to_deployment(BY_HAND, **shared) for flow in flows),
    ]
    prefect.serve(*deployments, limit=1, pause_on_shutdown=False, print_starting_message=False)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
