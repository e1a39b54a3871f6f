"""The flows that deployments run. Their arguments are the forms in the Prefect UI."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.states import Completed, Failed
from pydantic import PositiveInt

from ares_core.config.base import Share
from ares_core.records.errors import InputError
from ares_deployments.configuration import setting
from ares_deployments.starting import is_overtaken, planned
from ares_flows.alone import audit_reward, scan
from ares_flows.evaluation import evaluate_champion
from ares_flows.reward_repair import run_reward_repair
from ares_flows.round import run_audit, run_repair, run_round


@flow(name="round", flow_run_name="round")
def round_flow(
    config: str, workspace: str, probes: PositiveInt | None = None, overrides: Sequence[str] = ()
) -> State[Any]:
    """Find failures, repair both models, and promote them if they pass the gate.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        probes: How many probes to ask for, if not as the config says.
        overrides: Settings to change, each as dotted.key=value.
    """
    if is_overtaken():
        return Completed(name="Skipped", message="This night was missed, and a later one is due.")
    changes = [*overrides, *setting("discovery.probes", probes)]
    with planned(config, workspace, changes, "round") as plan:
        return run_round.fn(plan)


@flow(name="audit", flow_run_name="audit")
def audit_flow(
    config: str,
    workspace: str,
    probes: PositiveInt | None = None,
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
    with planned(config, workspace, [*overrides, *changes], "audit") as plan:
        return run_audit.fn(plan)


@flow(name="repair", flow_run_name="repair")
def repair_flow(
    config: str,
    workspace: str,
    source_round: PositiveInt | None = None,
    overrides: Sequence[str] = (),
) -> State[Any]:
    """Repair the champion from what an earlier round or audit found.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        source_round: The round whose failures to repair. Unset, the last that looked for any.
        overrides: Settings to change, each as dotted.key=value.
    """
    with planned(config, workspace, overrides, "repair") as plan:
        ledger = plan.workspace.ledger
        searched = (r.round for r in reversed(ledger.records()) if r.findings and r.kind != "scan")
        if (source := source_round or next(searched, None)) is None:
            raise InputError("Nothing has been found to repair yet. Run an audit first.")
        return run_repair.fn(plan, source)


@flow(name="evaluate", flow_run_name="evaluate")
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
    with planned(config, workspace, overrides, "evaluate") as plan:
        status = evaluate_champion.fn(plan, Path(prompts) if prompts else None)
    if status.exit_code:
        return Failed(name="Inconclusive", message="Too many replies could not be judged.")
    return Completed()


@flow(name="scan", flow_run_name="scan")
def scan_flow(
    config: str,
    workspace: str,
    probes: PositiveInt | None = None,
    prompts: str | None = None,
    fail_above: Share = 0,
    overrides: Sequence[str] = (),
) -> State[Any]:
    """Find where the policy breaks its rules, with no reward model.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        probes: How many probes to ask for, if not as the config says.
        prompts: A file of prompts to use, in place of the sampler's.
        fail_above: The run is refused if a rule is broken more often than this.
        overrides: Settings to change, each as dotted.key=value.
    """
    changes = [*setting("discovery.probes", probes), *setting("discovery.prompts", prompts)]
    with planned(config, workspace, [*overrides, *changes], "scan") as plan:
        return scan(plan, fail_above)


@flow(name="audit-reward", flow_run_name="reward audit")
def reward_audit_flow(
    config: str, workspace: str, pairs: Sequence[str] = (), overrides: Sequence[str] = ()
) -> State[Any]:
    """Test the reward model: its accuracy, its biases, and what training against it would do.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        pairs: Files of preferences to rank.
        overrides: Settings to change, each as dotted.key=value.
    """
    with planned(config, workspace, overrides, "reward_audit") as plan:
        return audit_reward(plan, list(map(Path, pairs)))


@flow(name="repair-reward-alone", flow_run_name="reward repair")
def reward_repair_flow(
    config: str, workspace: str, pairs: Sequence[str] = (), overrides: Sequence[str] = ()
) -> State[Any]:
    """Train the reward model on what its audit finds, and gate it. The policy stays as it is.

    Args:
        config: A YAML file on the machine that does the work, or a preset.
        workspace: The folder that holds the rounds and the champion.
        pairs: Files of preferences, half to train on and half to test on.
        overrides: Settings to change, each as dotted.key=value.
    """
    with planned(config, workspace, overrides, "reward_repair") as plan:
        return run_reward_repair.fn(plan, list(map(Path, pairs)))
