"""Show in Prefect the two jobs that need no flow of their own: each tests one model alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import State, get_run_logger
from prefect.runtime import flow_run

from ares_core.auditing.audit import run_reward_audit
from ares_core.auditing.contests import read_subsets
from ares_core.auditing.output import audit_table
from ares_core.planning.plan import Plan
from ares_core.report.tables import Table
from ares_core.scanning.output import scan_table
from ares_core.scanning.scan import run_scan
from ares_core.storage.rounds import Round
from ares_core.system import progress
from ares_flows.lifecycle import settle, tell
from ares_flows.ui import announce, introduce, state_of


def scan(plan: Plan, fail_above: float) -> State[Any]:
    settle(plan)
    prompts = plan.config.discovery.prompts
    with progress.copied_to(get_run_logger().info):
        record, results = run_scan(plan, Path(prompts) if prompts else None, None, fail_above)
    return _conclude(plan, record, scan_table(record.round, results))


def audit_reward(plan: Plan, pairs: Sequence[Path]) -> State[Any]:
    settle(plan)
    with progress.copied_to(get_run_logger().info):
        audit = run_reward_audit(plan, read_subsets(pairs))
    return _conclude(plan, audit.record, audit_table(audit, brief=True))


def _conclude(plan: Plan, record: Round, table: Table) -> State[Any]:
    ledger = plan.workspace.ledger
    record = ledger.update(record.round, prefect_run_id=flow_run.id)
    introduce(record)
    announce(record.kind.replace("_", "-"), table)
    if record.status.exit_code:
        tell(plan, record)
    return state_of(record, ledger)
