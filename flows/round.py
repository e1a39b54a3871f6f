"""A round: discover, triage, repair the reward model, repair the policy, evaluate, gate."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from prefect import State, flow

from ares_core.discovery.tally import Tally
from ares_core.evaluation.gate import decide_reward_alone, worst
from ares_core.evaluation.outcomes import Measurement
from ares_core.planning.plan import Plan
from ares_core.records import Metric
from ares_core.records.decisions import Decision, Status
from ares_core.report.stages import stage_tables
from ares_core.report.summaries import comparison_table, nothing_found
from ares_core.storage.artifacts import Artifact
from ares_core.storage.sql import reading
from ares_core.system import progress
from ares_flows.context import Candidate, RoundContext
from ares_flows.discovery import discover, probe_imported
from ares_flows.evaluation import (
    evaluate_candidate,
    evaluate_warm_start,
    judge_candidate,
    retry_failures,
)
from ares_flows.lifecycle import conduct
from ares_flows.material import Material
from ares_flows.policy_repair import dr_grpo, warm_start
from ares_flows.repair import check_reward, repair_reward
from ares_flows.ui import announce


@flow(name="round")
def run_round(plan: Plan) -> State[Any]:
    def phases(run: RoundContext) -> Decision:
        with run.recorder.phase("discover"):
            findings, seen = discover(run)
        return seen if seen.status is Status.INCONCLUSIVE else _repair(run, findings)

    return conduct(plan, "round", phases)


@flow(name="audit")
def run_audit(plan: Plan) -> State[Any]:
    def phases(run: RoundContext) -> Decision:
        prompts = run.config.discovery.prompts
        with run.recorder.phase("discover"):
            return (probe_imported(run, Path(prompts)) if prompts else discover(run))[1]

    return conduct(plan, "audit", phases)


@flow(name="repair")
def run_repair(plan: Plan, source: int) -> State[Any]:
    """Repair the champion from what an earlier round or audit found."""
    findings = plan.workspace.repairable(source)
    return conduct(plan, "repair", lambda run: _repair(run, findings), source)


def _repair(run: RoundContext, findings: Artifact) -> Decision:
    config, policy, reward = run.config, run.champion.policy, run.champion.reward
    material = Material(run, findings)
    tally = Tally(material.findings)
    reward_is_due, aimed_at = _what_is_due(run, tally)
    if not (reward_is_due or aimed_at):
        return Decision(
            Status.NOTHING_TO_REPAIR,
            f"Too little to train on: the reward model failed on {tally.reward_failures} probes. "
            f"{nothing_found(tally)} The champion stays.",
        )

    phase, recipe = run.recorder.phase, config.policy_repair
    with phase("sample"):
        material.samples()
        material.anchors()
    if reward_is_due:
        with phase("repair_reward"):
            reward = repair_reward(run, material)
    with phase("check_reward"):
        reward_before, reward_after, checked = check_reward(run, reward)
    if checked.status is not Status.PASSED and config.reward_check.enforce:
        _show(run, reward_before.metrics, reward_after.metrics)
        return checked

    if aimed_at and recipe.warm_start.examples:
        with phase("warm_start"):
            policy = warm_start(run, material)
    warmed = Candidate(round=run.number, policy=policy, reward=reward)
    if aimed_at and recipe.grpo.steps:
        with phase("grpo"):
            policy, fault = dr_grpo(run, material, policy, reward)
        if fault and config.reward_check.enforce:
            return Decision(Status.REFUSED, fault)

    candidate = Candidate(round=run.number, policy=policy, reward=reward)
    run.recorder.candidate(candidate.models)
    with phase("evaluate"):
        if warmed.policy not in (run.champion.policy, policy):
            evaluate_warm_start(run, warmed)
        retry_failures(run, candidate, material.findings)
        original, before, after = evaluate_candidate(run, candidate)
    _show(run, before.metrics + reward_before.metrics, after.metrics + reward_after.metrics)
    return _gate(run, original, before, after, aimed_at)


def _what_is_due(run: RoundContext, tally: Tally) -> tuple[bool, list[str]]:
    """Whether the reward model is, and the rules for which the policy is."""
    reward = tally.reward_failures >= run.config.reward_repair.min_failures
    least = run.config.policy_repair.min_failures
    rules = [rule for rule, part in tally.by_rule().items() if part.policy_failures >= least]
    if reward != bool(rules):
        spared = "policy" if reward else "reward model"
        key = "policy_repair.min_failures" if reward else "reward_repair.min_failures"
        progress.note(f"The {spared} failed too seldom to train on ({key}), and stays as it is.")
    return reward, rules


def _gate(
    run: RoundContext,
    original: Measurement,
    before: Measurement,
    after: Measurement,
    aimed_at: Collection[str],
) -> Decision:
    config = run.config
    if not config.reward_check.enforce:
        return Decision(Status.REFUSED, "With reward_check.enforce off, no round passes.")
    decision = judge_candidate(run, original, before, after, aimed_at)
    if aimed_at:
        return decision
    return worst([decision, decide_reward_alone(before.metrics, after.metrics, config.gate)])


def _show(run: RoundContext, before: list[Metric], after: list[Metric]) -> None:
    title = f"Round {run.number}: before and after repair"
    announce("before-after", comparison_table(title, before, after))
    with reading(run.workspace) as read:
        for key, table in stage_tables(read, run.number).items():
            announce(key, table)
