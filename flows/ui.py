"""What people see of a run, in the terminal and in the Prefect UI."""

import os
from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from prefect import State, get_client
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterParentFlowRunId
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Completed, Crashed, Failed

from ares_core.records.decisions import Status
from ares_core.report.summaries import verdict
from ares_core.report.tables import Table, as_markdown, print_table
from ares_core.storage.rounds import Ledger, NotAcceptedError, Round

REVIEW_URL = "ARES_REVIEW_URL"
"""The variable that holds the review app's address, for runs to link to."""


def announce(key: str, table: Table) -> None:
    print_table(table)
    pin(key, table)


def pin(key: str, table: Table) -> None:
    _pin(key, as_markdown(table))


def introduce(record: Round) -> None:
    """Name this run after its round."""
    name = f"{record.kind.replace('_', ' ')} {record.round}"
    with get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run.id), name=name)
    if address := os.environ.get(REVIEW_URL):
        _pin("review", f"[Read {name} in the review app]({address}/rounds/{record.round})")


def state_of(record: Round, ledger: Ledger) -> State[Round | NotAcceptedError]:
    champion = ledger.lineage().champion
    outcome = "promoted" if record.round == champion else record.decision or record.status
    name = outcome.title().replace("_", "").replace(" ", "")
    message = verdict(record, ledger)
    if record.status.exit_code:
        return Failed(name=name, message=message, data=NotAcceptedError(record))
    return Completed(name=name, message=message, data=record)


def show_decisions(ledger: Ledger, records: Iterable[Round]) -> None:
    """Bring the runs of rounds that a person has since decided on up to date."""
    with get_client(sync_client=True) as client:
        for record in records:
            if record.decision and record.prefect_run_id and record.status is not Status.RUNNING:
                due = state_of(record, ledger).model_copy(update={"data": None})
                with suppress(ObjectNotFound):
                    run = client.read_flow_run(UUID(record.prefect_run_id))
                    if run.state_name != due.name:
                        client.set_flow_run_state(run.id, due, force=True)


def was_cancelled(run_id: str | None) -> bool:
    if run_id is not None:
        with get_client(sync_client=True) as client, suppress(ObjectNotFound):
            state = client.read_flow_run(UUID(run_id)).state
            return bool(state and (state.is_cancelling() or state.is_cancelled()))
    return False


def mark_crashed(run_id: str | None) -> None:
    """Prefect shows a killed run, and its phases, as running for ever."""
    if run_id is None:
        return
    phases = FlowRunFilter(parent_flow_run_id=FlowRunFilterParentFlowRunId(any_=[UUID(run_id)]))
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        for run in [
            client.read_flow_run(UUID(run_id)),
            *client.read_flow_runs(flow_run_filter=phases),
        ]:
            if run.state and not run.state.is_final():
                state: State[None] = Crashed(message="The process was killed.")
                client.set_flow_run_state(run.id, state, force=True)


def _pin(key: str, markdown: str) -> None:
    """To the outermost run, which is the one that people open."""
    artifact = ArtifactCreate(
        key=key, type="markdown", data=markdown, flow_run_id=flow_run.root_flow_run_id
    )
    with get_client(sync_client=True) as client:
        client.create_artifact(artifact)
