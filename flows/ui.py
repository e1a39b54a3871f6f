"""What people see of a run, in the terminal and in the Prefect UI."""

from contextlib import suppress
from uuid import UUID

from prefect import State, get_client
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterParentFlowRunId
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from ares_core.report.tables import Table, as_markdown, print_table


def announce(key: str, table: Table) -> None:
    """Print a table, and pin it to the outermost run, which is the one that people open."""
    print_table(table)
    artifact = ArtifactCreate(
        key=key, type="markdown", data=as_markdown(table), flow_run_id=flow_run.root_flow_run_id
    )
    with get_client(sync_client=True) as client:
        client.create_artifact(artifact)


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
