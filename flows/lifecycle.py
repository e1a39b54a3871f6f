"""Open a round, and close it with a status whatever happens in between."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from prefect import State, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from ares_core.planning.plan import Plan
from ares_core.planning.recording import next_round
from ares_core.records.decisions import Decision, Status
from ares_core.records.errors import InconclusiveError, first_line
from ares_core.report.page import write_report
from ares_core.report.summaries import verdict
from ares_core.roles.loaded import release
from ares_core.rules.masking import masked
from ares_core.storage.pruning import prune
from ares_core.storage.recorder import Recorder
from ares_core.storage.rounds import NotAcceptedError, Round, RoundKind
from ares_core.system import budget, progress
from ares_core.system.notify import notify
from ares_flows.context import Candidate, RoundContext
from ares_flows.ui import mark_crashed
from ares_flows.workers import workers

Phases = Callable[[RoundContext], Decision]


def conduct(plan: Plan, kind: RoundKind, phases: Phases, source: int | None = None) -> State[Any]:
    workspace, ledger = plan.workspace, plan.workspace.ledger
    with workspace.writer(), progress.copied_to(get_run_logger().info):
        record = _begin(plan, kind, source)
        recorder = Recorder(workspace, record.round)
        recorder.start(record)
        try:
            record = _carry_out(plan, record, phases)
        except BaseException as error:
            # On a full disk this may fail too. The next start then finds the round running.
            with suppress(Exception):
                recorder.crash(first_line(error))
            _tell(
                plan, record.round, "failed", f"Round {record.round} failed: {first_line(error)}."
            )
            raise
        finally:
            release()
        message = verdict(record, ledger.lineage().champion)
        promoted = record.round == ledger.lineage().champion
        if kind != "gate" and record.status not in (Status.AUDITED, Status.NOTHING_TO_REPAIR):
            _tell(plan, record.round, "promoted" if promoted else record.status.value, message)
        prune(workspace, plan.config.limits.keep_rounds)
        write_report(workspace, workspace.root / "report.html")
    name = "Promoted" if promoted else record.status.title().replace("_", "")
    if record.status.exit_code:
        return Failed(name=name, message=message, data=NotAcceptedError(record))
    return Completed(name=name, message=message, data=record)


def _carry_out(plan: Plan, record: Round, phases: Phases) -> Round:
    champion = Candidate.of(plan, record.parent)
    run = RoundContext(**dict(plan), number=record.round, champion=champion)
    with budget.limited(plan.config.limits) as used, workers(plan.config.runner):
        try:
            decision = phases(run)
        except InconclusiveError as error:
            decision = Decision(Status.INCONCLUSIVE, str(error))
    is_automatic = plan.config.gate.promotion == "automatic" and record.kind != "gate"
    promote = decision.status is Status.PASSED and is_automatic
    return run.recorder.finish(decision, used.spent, promote=promote)


def _begin(plan: Plan, kind: RoundKind, source: int | None) -> Round:
    """Go on with the last round if it crashed at this very work. Otherwise start the next."""
    ledger = plan.workspace.ledger
    last = ledger.get(numbers[-1]) if (numbers := ledger.numbers()) else None
    if last and last.status is Status.RUNNING:
        # We hold the lock, so whoever was running it is dead.
        last = Recorder(plan.workspace, last.round).crash("The process was killed.")
        _tell(plan, last.round, "failed", f"Round {last.round} was killed before it ended.")
    fresh = next_round(plan, kind, source).model_copy(update={"prefect_run_id": flow_run.id})
    if not (last and last.status is Status.CRASHED):
        return fresh
    mark_crashed(last.prefect_run_id)
    if last.work != fresh.work or fresh.parent not in (last.parent, last.round):
        return fresh
    progress.note(f"Going on with round {last.round}, which was interrupted.")
    return last.model_copy(
        update={"status": Status.RUNNING, "reason": None, "prefect_run_id": flow_run.id}
    )


def _tell(plan: Plan, number: int, event: str, text: str) -> None:
    text = masked(text, (rule.secret for rule in plan.rules))
    notify(plan.config.notify, event, text, round=number, workspace=plan.workspace.identity().name)
