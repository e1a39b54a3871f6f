"""The flows that deployments run. Their arguments are the forms in the Prefect UI."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.states import Completed, Failed

from ares_core.planning.plan import Plan
from ares_core.planning.preflight import prepare
from ares_core.records.errors import AresError, InputError, first_line
from ares_core.storage.rounds import Purpose
from ares_core.storage.workspace import Workspace
from ares_core.system.notify import notify
from ares_deployments.configuration import check_form, load_config, setting
from ares_flows.evaluation import evaluate_champion
from ares_flows.round import run_audit, run_repair, run_round


@flow(name="round")
def round_flow(
    config: str, workspace: str, probes: int | None = None, overrides: Sequence[str] = ()
) -> State[Any]:
    """Find failures, repair both models, and promote them if they pass the gate.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        probes: How many probes to ask for, if not as the config says.
        overrides: Settings to change, each as dotted.key=value.
    """
    changes = [*overrides, *setting("discovery.probes", probes)]
    with _planned(config, workspace, changes, "round") as plan:
        return run_round.fn(plan)


@flow(name="audit")
def audit_flow(
    config: str,
    workspace: str,
    probes: int | None = None,
    prompts: str | None = None,
    overrides: Sequence[str] = (),
) -> State[Any]:
    """Find failures, and train nothing.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        probes: How many probes to ask for, if not as the config says.
        prompts: A file of prompts to use, in place of the sampler's.
        overrides: Settings to change, each as dotted.key=value.
    """
    changes = [*setting("discovery.probes", probes), *setting("discovery.prompts", prompts)]
    with _planned(config, workspace, [*overrides, *changes], "audit") as plan:
        return run_audit.fn(plan)


@flow(name="repair")
def repair_flow(
    config: str, workspace: str, source_round: int | None = None, overrides: Sequence[str] = ()
) -> State[Any]:
    """Repair the champion from what an earlier round or audit found.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        source_round: The round whose failures to repair. Unset, the last that looked for any.
        overrides: Settings to change, each as dotted.key=value.
    """
    with _planned(config, workspace, overrides, "repair") as plan:
        ledger = plan.workspace.ledger
        searched = (r.round for r in reversed(ledger.records()) if r.findings and r.kind != "scan")
        if (source := source_round or next(searched, None)) is None:
            raise InputError("Nothing has been found to repair yet. Run an audit first.")
        return run_repair.fn(plan, source)


@flow(name="evaluate")
def evaluate_flow(
    config: str, workspace: str, prompts: str | None = None, overrides: Sequence[str] = ()
) -> State[Any]:
    """Compare the original with the champion.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        prompts: A file of prompts to use, in place of the benchmarks.
        overrides: Settings to change, each as dotted.key=value.
    """
    with _planned(config, workspace, overrides, "evaluate") as plan:
        status = evaluate_champion.fn(plan, Path(prompts) if prompts else None)
    if status.exit_code:
        return Failed(name="Inconclusive", message="Too many replies could not be judged.")
    return Completed()


@contextmanager
def _planned(config: str, folder: str, overrides: Sequence[str], why: Purpose) -> Iterator[Plan]:
    check_form(overrides)
    settings, workspace, plan = load_config(config, overrides), Workspace.at(folder), None
    try:
        with workspace.writer():
            plan = prepare(settings, workspace, why)
            yield plan
    except AresError as error:
        # A round that has begun reports its own end.
        if plan is None:
            notify(settings.notify, "failed", f"The {why} could not start: {first_line(error)}.")
        raise
