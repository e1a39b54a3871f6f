"""Open a round that runs without Prefect, so that it starts at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from ares_core.planning.plan import Plan
from ares_core.records.decisions import Status
from ares_core.records.errors import first_line
from ares_core.roles.loaded import release
from ares_core.storage.notices import posting_progress
from ares_core.storage.recorder import Recorder
from ares_core.storage.rounds import Round, RoundKind


def next_round(plan: Plan, kind: RoundKind, source: int | None = None) -> Round:
    ledger = plan.workspace.ledger
    return Round(
        round=max(ledger.numbers(), default=0) + 1,
        kind=kind,
        source=source,
        config=plan.config.model_dump(mode="json"),
        rules={rule.id: rule.version for rule in plan.rules},
        models=plan.models,
        parent=0 if plan.is_guest else ledger.lineage().champion,
    )


@contextmanager
def recording(plan: Plan, record: Round) -> Iterator[Recorder]:
    """Importing MLflow takes longer than many scans, so the next full round tells it."""
    for other in plan.workspace.ledger.records():
        if other.status is Status.RUNNING:
            Recorder(plan.workspace, other.round, mirrored=False).crash("The process was killed.")
    recorder = Recorder(plan.workspace, record.round, mirrored=False)
    recorder.start(record)
    try:
        with posting_progress(plan.workspace):
            yield recorder
    except BaseException as error:
        recorder.crash(first_line(error))
        raise
    finally:
        release()
