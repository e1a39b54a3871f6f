"""The runtime on Prefect: a subflow for each phase, cached tasks, and what its UI shows."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, TypeVar, cast
from uuid import UUID

from coolname.data import config
from prefect import State, flow, get_client, get_run_logger
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterParentFlowRunId
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Completed, Crashed, Failed

from ares_core.config.base import Spec
from ares_core.config.operation import Runner
from ares_core.engine.job import Job, Plan
from ares_core.engine.runtime import Call, Runtime
from ares_core.jobs.lifecycle import run_job
from ares_core.records import Status
from ares_core.records.errors import discreetly
from ares_core.report.summaries import review_url, verdict
from ares_core.report.tables import Table, as_markdown
from ares_core.secrecy.masking import outgoing
from ares_core.storage.artifacts import Artifact
from ares_core.storage.rounds import Ledger, NotAcceptedError, Round
from ares_core.system import progress
from ares_tasks.caching import run_here
from ares_tasks.workers import RayWorkers

T = TypeVar("T")

_WORDS: Any = config
_ANIMALS = {word for name in _WORDS["subj"]["lists"] for word in _WORDS[name]["words"]}
"""Prefect names a run that nobody has named after one of these."""


def run_as_flow(job: Job, plan: Plan) -> Round:
    """A flow's arguments are copied to the server, so the plan and its secrets are none."""

    @flow(name=job.deployment or job.kind)
    def whole() -> State[Any]:
        return run_in_flow(job, plan)

    try:
        record: Any = whole(return_state=True).result()
    except NotAcceptedError as outcome:
        record = outcome.record
    return cast(Round, record)


def run_in_flow(job: Job, plan: Plan) -> State[Any]:
    with discreetly():
        record = run_job(job, plan, PrefectRuntime())
    return state_of(record, plan.workspace.ledger if job.opens_round else None)


class PrefectRuntime(Runtime):
    mirrors = asks_again = True

    def __init__(self) -> None:
        self.run_id = flow_run.id
        self._workers: RayWorkers | None = None

    def execute(self, calls: Sequence[Call]) -> Iterator[Artifact]:
        if self._workers:
            return (wait() for wait in list(map(self._workers.submit, calls)))
        return map(run_here, calls)

    def execute_alone(self, call: Call) -> Artifact:
        if self._workers:
            self._workers.close()
        return run_here(call)

    def stamp(self, role: Spec, occasion: str) -> str:
        return role.version() or occasion

    def shard_size(self, configured: int, items: int) -> int:
        workers = self._workers.count if self._workers else 1
        return min(configured, math.ceil(items / workers) or 1)

    def stride(self, configured: int) -> int:
        return sys.maxsize if self._workers else configured

    @contextmanager
    def session(self, runner: Runner | None) -> Iterator[None]:
        with progress.copied_to(get_run_logger().info), ExitStack() as stack:
            if runner and runner.backend == "ray":
                self._workers = stack.enter_context(closing(RayWorkers(runner)))
            yield

    def phase(self, name: str, work: Callable[[], T]) -> T:
        @flow(name=f"phase-{name.replace('_', '-')}")
        def subflow() -> T:
            with discreetly():
                return work()

        return subflow()

    def pin(self, key: str, table: Table) -> None:
        _pin(key, as_markdown(table))

    def introduce(self, name: str, number: int) -> None:
        with get_client(sync_client=True) as client:
            typed = client.read_flow_run(UUID(self.run_id)).name
            if not typed.startswith(name):
                is_made_up = typed.partition("-")[2] in _ANIMALS
                client.update_flow_run(
                    UUID(self.run_id), name=name if is_made_up else f"{name}: {typed}"
                )
        if url := review_url(number):
            _pin("review", f"[Read {name} in the review app]({url})")

    def was_cancelled(self, record: Round) -> bool:
        if record.prefect_run_id:
            with get_client(sync_client=True) as client, suppress(ObjectNotFound):
                state = client.read_flow_run(UUID(record.prefect_run_id)).state
                return bool(state and (state.is_cancelling() or state.is_cancelled()))
        return False

    def catch_up(self, ledger: Ledger) -> None:
        records = ledger.records()
        for last in records[-1:]:
            if last.status is Status.CRASHED and last.prefect_run_id not in (None, self.run_id):
                _mark_crashed(UUID(last.prefect_run_id))
        show_decisions(ledger, records)


def state_of(record: Round, ledger: Ledger | None) -> State[Round | NotAcceptedError]:
    """Without a ledger, the record is that of a job which opened no round."""
    is_champion = ledger and record.round == ledger.lineage().champion
    outcome: str = "promoted" if is_champion else record.decision or record.status
    outcome = "awaiting approval" if ledger and ledger.is_waiting(record) else outcome
    name = outcome.title().replace("_", "").replace(" ", "")
    message = outgoing(verdict(record, ledger) if ledger else record.reason or "")
    if record.status.exit_code:
        return Failed(name=name, message=message, data=NotAcceptedError(record))
    return Completed(name=name, message=message, data=record)


def show_decisions(ledger: Ledger, records: Iterable[Round]) -> None:
    """Bring the runs of rounds that a person has since decided on, or labelled, up to date."""
    with get_client(sync_client=True) as client:
        for record in records:
            is_changed = record.decision or record.revised_at
            if is_changed and record.prefect_run_id and record.status is not Status.RUNNING:
                due = state_of(record, ledger).model_copy(update={"data": None})
                with suppress(ObjectNotFound):
                    run = client.read_flow_run(UUID(record.prefect_run_id))
                    if run.state_name != due.name:
                        client.set_flow_run_state(run.id, due, force=True)


def _mark_crashed(run_id: UUID) -> None:
    """Prefect shows a killed run, and its phases, as running for ever."""
    phases = FlowRunFilter(parent_flow_run_id=FlowRunFilterParentFlowRunId(any_=[run_id]))
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        for run in [client.read_flow_run(run_id), *client.read_flow_runs(flow_run_filter=phases)]:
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
