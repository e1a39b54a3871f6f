"""Start a deployment's run, or say plainly and everywhere why it cannot start."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect import State, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import deployment, flow_run
from prefect.states import Completed

from ares_core.config.operation import Notify
from ares_core.engine.config import RunConfig
from ares_core.engine.job import Job, Plan
from ares_core.engine.preflight import prepare
from ares_core.records import Status
from ares_core.records.errors import AresError, InputError, discreetly, first_line
from ares_core.report.page import write_report
from ares_core.storage.notices import post_failed_start
from ares_core.storage.rounds import NotAcceptedError
from ares_core.storage.workspace import Workspace
from ares_core.system.notify import notify
from ares_deployments.configuration import check_form, load_config
from ares_flows.runtime import PrefectRuntime, state_of

SERVED_WEBHOOK = "ARES_SERVE_WEBHOOK_ENV"
"""The variable that holds `notify.webhook_env` as it was when `ares serve` started."""

_SCHEDULED = "auto-scheduled"


@contextmanager
def planned(job: Job, config: str, folder: str, overrides: Sequence[str]) -> Iterator[Plan]:
    logging.getLogger("prefect.flow_runs").addFilter(_without_traceback)
    workspace, settings = Workspace.at(folder), None
    with ExitStack() as stack:
        try:
            settings = _read_form(config, workspace, overrides)
            stack.enter_context(workspace.writer())
            with discreetly():
                plan = prepare(job, settings, workspace)
        except AresError as error:
            text = f"The {job.kind.replace('_', ' ')} could not start: {first_line(error)}."
            notify(settings.notify if settings else _last_webhook(workspace), "failed", text)
            if workspace.exists:
                post_failed_start(workspace, text)
                with suppress(AresError, OSError):
                    write_report(workspace, workspace.root / "report.html")
            raise
        yield plan


def ended_already(folder: str) -> State[Any] | None:
    """The state of a run that has no work of its own to do."""
    if _is_overtaken():
        return Completed(name="Skipped", message="This night was missed, and a later one is due.")
    ledger, own = Workspace.at(folder).ledger, None
    with suppress(AresError):
        own = next((r for r in ledger.records() if r.prefect_run_id == flow_run.id), None)
    if own is None or own.status in (Status.RUNNING, Status.CRASHED) or not deployment.id:
        return None
    # Retry uses a run again, and this one shows a round that has ended. The next gets its own.
    with get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(UUID(deployment.id), parameters=flow_run.parameters)
    PrefectRuntime().introduce(own.name, own.round)
    return state_of(own, ledger)


def _is_overtaken() -> bool:
    """Whether this is a missed night, and a later one is due by now as well."""
    if _SCHEDULED not in flow_run.tags or not deployment.id:
        return False
    after = flow_run.scheduled_start_time + timedelta(seconds=1)
    later = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [deployment.id]},
            "tags": {"all_": [_SCHEDULED]},
            "expected_start_time": {"after_": after, "before_": datetime.now(UTC)},
            "state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}},
        }
    )
    with get_client(sync_client=True) as client:
        return bool(client.read_flow_runs(flow_run_filter=later, limit=1))


def _read_form(config: str, workspace: Workspace, overrides: Sequence[str]) -> RunConfig:
    try:
        check_form(overrides)
        _check_workspace(workspace)
        return load_config(config, overrides)
    except InputError as error:
        raise InputError(str(error).replace("--set", "the form's overrides")) from None


def _check_workspace(workspace: Workspace) -> None:
    """Only the deployment's own may be new. Any other that is missing is a slip in the form."""
    if workspace.exists or not deployment.id:
        return
    with get_client(sync_client=True) as client:
        own = client.read_deployment(UUID(deployment.id)).parameters.get("workspace")
    if own and Workspace.at(own).root != workspace.root:
        raise InputError(
            f"There is no workspace {workspace.root}, and a form makes no new one. "
            f"This deployment's is {own}."
        )


def _last_webhook(workspace: Workspace) -> Notify:
    """For when the config that would name it is what cannot be read."""
    if name := os.environ.get(SERVED_WEBHOOK):
        return Notify(webhook_env=name)
    with suppress(AresError, IndexError):
        last = workspace.ledger.get(workspace.ledger.numbers()[-1])
        return Notify.model_validate(last.config.get("notify", {}))
    return Notify()


def _without_traceback(record: logging.LogRecord) -> bool:
    """Prefect logs every failed ending as a bug, though the run's state has said it all."""
    error = record.exc_info and record.exc_info[1]
    if isinstance(error, AresError):
        record.msg, record.args, record.exc_info = str(error), (), None
    return not isinstance(error, NotAcceptedError)
