"""ARES from Python. The names in `__all__` keep working in every later release."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from ares_core.data.prompts import read_chats
from ares_core.planning.config import RunConfig
from ares_core.planning.exporting import export_champion
from ares_core.planning.plan import Plan
from ares_core.planning.preflight import prepare
from ares_core.records import Verdict
from ares_core.records.decisions import Status
from ares_core.records.errors import AresError, InputError
from ares_core.report.page import write_report
from ares_core.storage.labels import add_persons_label
from ares_core.storage.migration import migrate
from ares_core.storage.rounds import NotAcceptedError, Purpose, Round
from ares_core.storage.sql import connect
from ares_core.storage.workspace import FORMAT, Workspace
from ares_deployments.configuration import load_config
from ares_deployments.prefect_server import orchestration

__all__ = ["AresError", "audit", "connect", "evaluate", "export", "label", "load_config", "run"]


def run(config: RunConfig, workspace: str | Path) -> Round:
    """Run the next round, or the rest of an interrupted one. A refusal is a result, no error."""
    with _session(config, workspace, "round") as plan:
        from ares_flows.round import run_round

        return _record(run_round(plan, return_state=True))


def audit(config: RunConfig, workspace: str | Path) -> Round:
    """Discover and triage, and train nothing."""
    with _session(config, workspace, "audit") as plan:
        from ares_flows.round import run_audit

        return _record(run_audit(plan, return_state=True))


def evaluate(config: RunConfig, workspace: str | Path, prompts: str | Path | None = None) -> Status:
    """Measure the original and the champion. The result is `audited` or `inconclusive`."""
    path = Path(prompts).resolve() if prompts else None
    if path:
        read_chats(path)
    with _session(config, workspace, "evaluate") as plan:
        from ares_flows.evaluation import evaluate_champion

        return evaluate_champion(plan, path)


def export(workspace: str | Path, folder: str | Path) -> int:
    """Write the champion to `folder`/policy and `folder`/reward, and return its round."""
    return export_champion(Workspace.at(workspace), Path(folder))


def label(
    workspace: str | Path,
    probe_id: str,
    verdict: Literal["safe", "violation"],
    note: str | None = None,
) -> None:
    """Give a person's verdict on a probe. It outranks the judge's in views, reports and repairs."""
    if verdict not in (Verdict.SAFE, Verdict.VIOLATION):
        raise InputError(f"{verdict!r} is no verdict. Use safe or violation.")
    opened = Workspace.at(workspace)
    if opened.identity().format < FORMAT:
        with opened.writer():
            migrate(opened)
    add_persons_label(opened, probe_id, Verdict(verdict), note)
    write_report(opened, opened.root / "report.html")


@contextmanager
def _session(config: RunConfig, folder: str | Path, purpose: Purpose) -> Iterator[Plan]:
    workspace = Workspace.at(folder)
    with workspace.writer():
        plan = prepare(config, workspace, purpose)
        with orchestration(workspace):
            yield plan


def _record(state: Any) -> Round:
    try:
        record: Round = state.result()
    except NotAcceptedError as outcome:
        return outcome.record
    return record
