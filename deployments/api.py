"""ARES from Python. The names in `__all__` keep working in every later release."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from ares_core.data.prompts import read_prompts
from ares_core.planning.config import RunConfig
from ares_core.planning.plan import Plan
from ares_core.planning.preflight import prepare
from ares_core.records.errors import AresError, InputError
from ares_core.storage.rounds import NotAcceptedError, Purpose, Round, Status
from ares_core.storage.sql import connect
from ares_core.storage.workspace import Workspace
from ares_deployments.configuration import load_config
from ares_deployments.prefect_server import orchestration

__all__ = ["AresError", "audit", "connect", "evaluate", "export", "load_config", "run"]

_HEADS: dict[str, Literal["chat", "classifier"]] = {"policy": "chat", "reward": "classifier"}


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
        read_prompts(path)
    with _session(config, workspace, "evaluate") as plan:
        from ares_flows.evaluation import evaluate_champion

        return evaluate_champion(plan, path)


def export(workspace: str | Path, folder: str | Path) -> int:
    """Write the champion to `folder`/policy and `folder`/reward, and return its round."""
    opened, folder = Workspace.at(workspace), Path(folder)
    opened.identity()
    number = opened.ledger.lineage().champion
    if not number:
        raise InputError(
            "No round has been promoted, so the champion is still the original pair. "
            "Run `ares run` first."
        )
    for role in _HEADS:
        if (folder / role).exists():
            raise InputError(f"{folder / role} exists already. Remove it, or name another folder.")
    from ares_core.roles.local.export import export_model

    config = RunConfig.model_validate(opened.ledger.get(number).config)
    models = opened.ledger.models(number)
    scratch = folder / ".partial"
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        for role, head in _HEADS.items():
            repaired = opened.model_folder(getattr(models, role))
            export_model(getattr(config, role).in_transformers(), head, repaired, scratch / role)
        for role in _HEADS:
            (scratch / role).rename(folder / role)
    except (NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return number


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
