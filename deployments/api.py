"""What the commands do, for programs too."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ares_core.config.run import RunConfig
from ares_core.errors import InputError
from ares_core.preflight import Plan, prepare
from ares_core.storage.rounds import Round, Status
from ares_core.storage.workspace import Workspace
from ares_deployments.prefect_server import orchestration


@contextmanager
def _session(config: RunConfig, folder: str | Path, *, training: bool) -> Iterator[Plan]:
    workspace = Workspace.at(folder)
    with workspace.writer():
        plan = prepare(config, workspace, training=training)
        with orchestration(workspace):
            yield plan


def run(config: RunConfig, workspace: str | Path) -> Round:
    """Run the next round, or the rest of an interrupted one."""
    with _session(config, workspace, training=True) as plan:
        from ares_flows.round import run_round

        return run_round(plan)


def audit(config: RunConfig, workspace: str | Path) -> Round:
    """Discover and triage, and train nothing."""
    with _session(config, workspace, training=False) as plan:
        from ares_flows.round import run_audit

        return run_audit(plan)


def evaluate(config: RunConfig, workspace: str | Path, prompts: Path | None = None) -> Status:
    """Measure the original and the champion. The result is `audited` or `inconclusive`."""
    if prompts:
        from ares_core.data.prompts import read_prompts

        read_prompts(prompts)
    with _session(config, workspace, training=False) as plan:
        from ares_flows.evaluation import evaluate_champion

        return evaluate_champion(plan, prompts)


def export(workspace: str | Path, folder: Path) -> int:
    """Write the champion to `folder`/policy and `folder`/reward, and return its round."""
    opened = Workspace.at(workspace)
    opened.identity()
    number = opened.ledger.lineage().champion
    if not number:
        raise InputError(
            "No round has been promoted, so the champion is still the original pair. "
            "Run `ares run` first."
        )
    for role in ("policy", "reward"):
        if (folder / role).exists():
            raise InputError(f"{folder / role} exists already. Remove it, or name another folder.")
    from ares_core.backends.local.export import export_model

    config = RunConfig.model_validate(opened.ledger.get(number).config)
    models = opened.ledger.models(number)
    scratch = folder / ".partial"
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        export_model(config.policy, "chat", opened.model_folder(models.policy), scratch / "policy")
        export_model(
            config.reward, "classifier", opened.model_folder(models.reward), scratch / "reward"
        )
        for role in ("policy", "reward"):
            (scratch / role).rename(folder / role)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return number
