"""Open a round, and close it with a status whatever happens in between."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from prefect import State, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from ares_core.evaluation.gate import Decision
from ares_core.planning.plan import Plan
from ares_core.records.errors import InconclusiveError, first_line
from ares_core.report.page import write_report
from ares_core.report.summaries import verdict
from ares_core.roles.opening import release
from ares_core.storage.pruning import prune
from ares_core.storage.rounds import NotAcceptedError, Round, RoundKind, Status
from ares_core.storage.tracking import Tracker
from ares_core.system import budget, progress
from ares_core.system.notify import notify
from ares_flows.context import Candidate, RoundContext
from ares_flows.ui import mark_crashed
from ares_flows.workers import workers

Phases = Callable[[RoundContext], Decision]


def conduct(plan: Plan, kind: RoundKind, phases: Phases, source: int | None = None) -> State[Any]:
    workspace, ledger = plan.workspace, plan.workspace.ledger
    with workspace.writer(), progress.copied_to(get_run_logger().info):
        tracker = Tracker(workspace)
        record = _begin(plan, kind, source, tracker)
        try:
            record = _carry_out(plan, record, phases, tracker)
        except BaseException as error:
            # On a full disk this may fail too. The next start then finds the round running.
            with suppress(Exception):
                tracker.finish(
                    ledger.update(record.round, status=Status.CRASHED, reason=first_line(error))
                )
            _tell(
                plan, record.round, "failed", f"Round {record.round} failed: {first_line(error)}."
            )
            raise
        finally:
            release()
        message = verdict(record, ledger.lineage().champion)
        promoted = record.round == ledger.lineage().champion
        if record.status not in (Status.AUDITED, Status.NOTHING_TO_REPAIR):
            _tell(plan, record.round, "promoted" if promoted else record.status.value, message)
        prune(workspace, plan.config.limits.keep_rounds)
        write_report(workspace, workspace.root / "report.html")
    name = "Promoted" if promoted else record.status.title().replace("_", "")
    if record.status.exit_code:
        return Failed(name=name, message=message, data=NotAcceptedError(record))
    return Completed(name=name, message=message, data=record)


def _carry_out(plan: Plan, record: Round, phases: Phases, tracker: Tracker) -> Round:
    ledger, number, run_id = plan.workspace.ledger, record.round, tracker.start(record)
    ledger.update(number, mlflow_run_id=run_id)
    champion = Candidate.of(plan, record.parent)
    run = RoundContext(**dict(plan), number=number, champion=champion, mlflow_run_id=run_id)
    with budget.limited(plan.config.limits) as used, workers(plan.config.runner):
        try:
            status, reason = phases(run)
        except InconclusiveError as error:
            status, reason = Status.INCONCLUSIVE, str(error)
    if (record := ledger.get(number)).candidate:
        tracker.register(record)
    if status is Status.PASSED and plan.config.gate.promotion == "automatic":
        ledger.promote(number)
    tracker.point_at_champion()
    ending = {"status": status, "reason": reason, "finished_at": datetime.now(UTC)}
    record = record.model_copy(update=ending | {"tokens": used.spent})
    tracker.finish(record)
    return ledger.save(record)


def _begin(plan: Plan, kind: RoundKind, source: int | None, tracker: Tracker) -> Round:
    """Go on with the last round if it crashed with this very config. Otherwise start the next."""
    ledger, config = plan.workspace.ledger, plan.config.model_dump(mode="json")
    numbers, champion = ledger.numbers(), ledger.lineage().champion
    last = ledger.get(numbers[-1]) if numbers else None
    if last and last.status is Status.RUNNING:
        # We hold the lock, so whoever was running it is dead.
        last = ledger.update(last.round, status=Status.CRASHED, reason="The process was killed.")
        tracker.finish(last)
        tracker.point_at_champion()
        _tell(plan, last.round, "failed", f"Round {last.round} was killed before it ended.")
    if last and last.status is Status.CRASHED:
        mark_crashed(last.prefect_run_id)
    if (
        last
        and (last.status, last.kind, last.source, last.config)
        == (Status.CRASHED, kind, source, config)
        and champion in (last.parent, last.round)
    ):
        progress.note(f"Going on with round {last.round}, which was interrupted.")
        return ledger.update(
            last.round, status=Status.RUNNING, reason=None, prefect_run_id=flow_run.id
        )
    number = last.round + 1 if last else 1
    return ledger.save(
        Round(
            round=number,
            kind=kind,
            source=source,
            config=config,
            parent=champion,
            prefect_run_id=flow_run.id,
        )
    )


def _tell(plan: Plan, number: int, event: str, text: str) -> None:
    notify(plan.config.notify, event, text, round=number, workspace=plan.workspace.identity().name)
