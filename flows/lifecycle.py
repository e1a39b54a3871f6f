"""Open a round, and close it with a status whatever happens in between."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from prefect import State, get_run_logger
from prefect.runtime import flow_run

from ares_core.planning.plan import Plan
from ares_core.planning.recording import next_round
from ares_core.records.decisions import Decision, Status
from ares_core.records.errors import InconclusiveError, first_line
from ares_core.report.page import write_report
from ares_core.report.summaries import verdict
from ares_core.roles.loaded import release
from ares_core.rules.masking import masked
from ares_core.storage.notices import posting_progress
from ares_core.storage.pruning import prune
from ares_core.storage.recorder import Recorder
from ares_core.storage.rounds import Round, RoundKind
from ares_core.system import budget, progress
from ares_core.system.notify import notify
from ares_flows.context import Candidate, RoundContext
from ares_flows.ui import introduce, mark_crashed, show_decisions, state_of, was_cancelled
from ares_flows.workers import workers

Phases = Callable[[RoundContext], Decision]


def conduct(plan: Plan, kind: RoundKind, phases: Phases, source: int | None = None) -> State[Any]:
    workspace, ledger = plan.workspace, plan.workspace.ledger
    logger = get_run_logger()
    with workspace.writer(), progress.copied_to(logger.info), posting_progress(workspace):
        record = _begin(plan, kind, source)
        Recorder(workspace, record.round).start(record)
        try:
            introduce(record)
            record = _carry_out(plan, record, phases)
        except BaseException as error:
            _break_off(plan, record, f"{first_line(error)}.")
            raise
        finally:
            release()
        if kind != "gate" and record.status is not Status.AUDITED:
            tell(plan, record)
        prune(workspace, plan.config.limits.keep_rounds)
        write_report(workspace, workspace.root / "report.html")
    return state_of(record, ledger)


def settle(plan: Plan) -> None:
    """Close a round whose process died. The caller holds the lock, so it cannot be running."""
    records = plan.workspace.ledger.records()
    for record in records:
        if record.status is Status.RUNNING:
            _break_off(plan, record, "The process was killed.")
    if records and records[-1].status in (Status.RUNNING, Status.CRASHED):
        mark_crashed(records[-1].prefect_run_id)
    show_decisions(plan.workspace.ledger, records)


def tell(plan: Plan, record: Round) -> None:
    ledger = plan.workspace.ledger
    event = "promoted" if record.round == ledger.lineage().champion else record.status.value
    _tell(plan, record.round, event, verdict(record, ledger))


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
    settle(plan)
    last = ledger.get(numbers[-1]) if (numbers := ledger.numbers()) else None
    fresh = next_round(plan, kind, source).model_copy(update={"prefect_run_id": flow_run.id})
    if not (last and last.status is Status.CRASHED):
        return fresh
    if last.work != fresh.work or fresh.parent not in (last.parent, last.round):
        return fresh
    progress.note(f"Going on with round {last.round}, which was interrupted.")
    anew = fresh.model_dump(include={"status", "reason", "prefect_run_id", "models"})
    return last.model_copy(update=anew)


def _break_off(plan: Plan, record: Round, reason: str) -> None:
    """With a full disk or without Prefect this fails in part, and the next start makes it up."""
    recorder, is_cancelled = Recorder(plan.workspace, record.round), False
    with suppress(Exception):
        is_cancelled = was_cancelled(record.prefect_run_id)
    with suppress(Exception):
        recorder.cancel() if is_cancelled else recorder.crash(reason)
        write_report(plan.workspace, plan.workspace.root / "report.html")
    if is_cancelled:
        _tell(plan, record.round, "cancelled", f"Round {record.round} was cancelled.")
    else:
        _tell(plan, record.round, "failed", f"Round {record.round} failed: {reason}")


def _tell(plan: Plan, number: int, event: str, text: str) -> None:
    text = masked(text, (rule.secret for rule in plan.rules))
    notify(plan.config.notify, event, text, round=number, workspace=plan.workspace.identity().name)
