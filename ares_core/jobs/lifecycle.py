"""Open a round for a job, and close it with a status whatever happens in between."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields

from ares_core.engine.job import Job, Plan, Run
from ares_core.engine.runtime import Runtime
from ares_core.jobs.revision import revise
from ares_core.records import Decision, Status
from ares_core.records.errors import InconclusiveError, first_line
from ares_core.report.page import write_report
from ares_core.report.summaries import review_url, verdict
from ares_core.roles.backend import release
from ares_core.secrecy.sealing import sealed
from ares_core.storage.labels import has_later_labels
from ares_core.storage.mirror import is_mirrored, mirror
from ares_core.storage.notices import posting_progress
from ares_core.storage.pruning import prune
from ares_core.storage.recorder import Recorder
from ares_core.storage.rounds import Round
from ares_core.storage.rulebook import guard_stored_secrets
from ares_core.system import budget, progress
from ares_core.system.notify import notify


def run_job(job: Job, plan: Plan, runtime: Runtime) -> Round:
    """Lock, record, resume, limit, notify and mirror. A refusal is a result, and no error."""
    workspace, config = plan.workspace, plan.config
    with (
        workspace.writer(),
        runtime.session(None if job.is_light else config.runner),
        posting_progress(workspace),
    ):
        guard_stored_secrets(workspace)
        settle(plan, runtime)
        record = _begin(job, plan, runtime)
        record = (_in_round if job.opens_round else _beside_champion)(job, plan, runtime, record)
        if job.trains:
            prune(workspace, config.limits.keep_rounds)
        if is_mirrored(workspace):
            mirror(workspace)
        write_report(workspace, workspace.root / "report.html")
    return record


def settle(plan: Plan, runtime: Runtime) -> None:
    """Close a round whose process died. The caller holds the lock, so it cannot be running."""
    for record in plan.workspace.ledger.records():
        if record.status is Status.RUNNING:
            _break_off(plan, runtime, record, "The process was killed.")
    runtime.catch_up(plan.workspace.ledger)


def _begin(job: Job, plan: Plan, runtime: Runtime) -> Round:
    """Go on with the last round if it crashed at this very work. Otherwise start the next."""
    ledger = plan.workspace.ledger
    last = ledger.get(numbers[-1]) if (numbers := ledger.numbers()) else None
    fresh = Round(
        round=max(numbers, default=0) + 1,
        kind=job.kind,
        source=job.source,
        arguments={field.name: getattr(job, field.name) for field in fields(job) if field.init},
        config=sealed(plan.config.model_dump(mode="json")),
        rules={rule.id: rule.version for rule in plan.rules},
        models=plan.models,
        parent=0 if plan.is_guest else ledger.lineage().champion,
        prefect_run_id=runtime.run_id,
        tokens=0,
    )
    if not (last and last.status is Status.CRASHED and last.is_same_work(fresh, job.reads)):
        return fresh
    if fresh.parent not in (last.parent, last.round):
        return fresh
    progress.note(f"Going on with round {last.round}, which was interrupted.")
    anew = fresh.model_dump(include={"status", "reason", "prefect_run_id", "models", "config"})
    return last.model_copy(update=anew)


def _in_round(job: Job, plan: Plan, runtime: Runtime, record: Round) -> Round:
    run, ledger = Run(job, plan, runtime, record.round, record.parent), plan.workspace.ledger
    run.recorder.start(record)
    try:
        runtime.introduce(record.name, record.round)
        decision = _within_limits(job, run, record.tokens or 0, run.recorder.spent)
        is_automatic = bool(job.trains) and plan.config.gate.promotion == "automatic"
        if has_later_labels(plan.workspace, record.round):  # given while it ran
            run.recorder.finish(decision, promote=False)
            record = revise(plan.workspace, record.round)
            is_automatic &= record.status is decision.status
            decision = Decision(record.status, record.reason or "")
        promote = decision.status is Status.PASSED and is_automatic
        record = run.recorder.finish(decision, promote=promote)
    except BaseException as error:
        _break_off(plan, runtime, record, f"{first_line(error)}.")
        raise
    if job.trains or record.status.exit_code:
        event = "promoted" if record.round == ledger.lineage().champion else record.status.value
        link = {"url": url} if (url := review_url(record.round)) else {}
        _tell(plan, event, verdict(record, ledger), round=record.round, **link)
    return record


def _beside_champion(job: Job, plan: Plan, runtime: Runtime, record: Round) -> Round:
    """Nothing is stored of the job itself. The record only carries its outcome back."""
    try:
        runtime.introduce(job.kind, record.parent)
        status, reason = _within_limits(job, Run(job, plan, runtime, record.parent, record.parent))
    except BaseException as error:
        if _was_cancelled(runtime, record):
            _tell(plan, "cancelled", f"The job {job.kind} was cancelled.")
        else:
            _tell(plan, "failed", f"The job {job.kind} failed: {first_line(error)}.")
        raise
    if status.exit_code:
        _tell(plan, status.value, f"The job {job.kind} is {status}. {reason}")
    return record.model_copy(update={"status": status, "reason": reason})


def _within_limits(
    job: Job, run: Run, spent: int = 0, keep: Callable[[int], object] = int
) -> Decision:
    try:
        with budget.limited(run.plan.config.limits, spent, keep):
            return job.run(run)
    except InconclusiveError as error:
        return Decision(Status.INCONCLUSIVE, str(error))
    finally:
        release()


def _break_off(plan: Plan, runtime: Runtime, record: Round, reason: str) -> None:
    """With a full disk or without Prefect this fails in part, and the next start makes it up."""
    recorder = Recorder(plan.workspace, record.round, runtime.mirrors)
    is_cancelled = _was_cancelled(runtime, record)
    with suppress(Exception):
        recorder.cancel() if is_cancelled else recorder.crash(reason)
        write_report(plan.workspace, plan.workspace.root / "report.html")
    if is_cancelled:
        _tell(plan, "cancelled", f"Round {record.round} was cancelled.", round=record.round)
    else:
        _tell(plan, "failed", f"Round {record.round} failed: {reason}", round=record.round)


def _was_cancelled(runtime: Runtime, record: Round) -> bool:
    with suppress(Exception):
        return runtime.was_cancelled(record)
    return False


def _tell(plan: Plan, event: str, text: str, **details: object) -> None:
    notify(plan.config.notify, event, text, **details, workspace=plan.workspace.identity().name)
