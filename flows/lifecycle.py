"""Open a round, and close it with a status whatever happens in between."""

from collections.abc import Callable
from datetime import UTC, datetime

from prefect.runtime import flow_run

from ares_core import progress
from ares_core.backends.opening import release
from ares_core.errors import first_line
from ares_core.evaluation.gate import Decision
from ares_core.preflight import Plan
from ares_core.storage.rounds import Round, RoundKind, Status
from ares_core.storage.tracking import Tracker
from ares_flows.context import Candidate, RoundContext


def conduct(plan: Plan, kind: RoundKind, phases: Callable[[RoundContext], Decision]) -> Round:
    workspace, ledger = plan.workspace, plan.workspace.ledger
    with workspace.writer():
        tracker = Tracker(workspace)
        record = _begin(plan, kind, tracker)
        number, run_id = record.round, tracker.start(record)
        ledger.update(number, mlflow_run_id=run_id)
        champion = Candidate.of(plan, record.parent)
        run = RoundContext(**dict(plan), number=number, champion=champion, mlflow_run_id=run_id)
        try:
            status, reason = phases(run)
            if (record := ledger.get(number)).candidate:
                tracker.register(record)
            if status is Status.PASSED:
                ledger.promote(number)
            tracker.point_at_champion()
        except BaseException as error:
            tracker.finish(ledger.update(number, status=Status.CRASHED, reason=first_line(error)))
            raise
        finally:
            release()
        record = ledger.update(number, status=status, reason=reason, finished_at=datetime.now(UTC))
        tracker.finish(record)
        return record


def _begin(plan: Plan, kind: RoundKind, tracker: Tracker) -> Round:
    """Go on with the last round if it crashed with this very config. Otherwise start the next."""
    ledger, config = plan.workspace.ledger, plan.config.model_dump(mode="json")
    numbers, champion = ledger.numbers(), ledger.lineage().champion
    last = ledger.get(numbers[-1]) if numbers else None
    if last and last.status is Status.RUNNING:
        # We hold the lock, so whoever was running it is dead.
        last = ledger.update(last.round, status=Status.CRASHED, reason="The process was killed.")
        tracker.finish(last)
    if (
        last
        and (last.status, last.kind, last.config) == (Status.CRASHED, kind, config)
        and champion in (last.parent, last.round)
    ):
        progress.note(f"Going on with round {last.round}, which was interrupted.")
        return ledger.update(
            last.round, status=Status.RUNNING, reason=None, prefect_run_id=flow_run.id
        )
    number = last.round + 1 if last else 1
    return ledger.save(
        Round(round=number, kind=kind, config=config, parent=champion, prefect_run_id=flow_run.id)
    )
