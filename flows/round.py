"""A round: discover, triage, repair the reward model, repair the policy, evaluate, gate."""

from pathlib import Path
from typing import Any

from prefect import State, flow

from ares_core.discovery.tally import Tally
from ares_core.evaluation.gate import Decision, decide, decide_discovery, decide_reward
from ares_core.planning.plan import Plan
from ares_core.records import Finding
from ares_core.report.summaries import comparison_table
from ares_core.storage.artifacts import Artifact
from ares_core.storage.rounds import Status
from ares_core.system import progress
from ares_flows.context import Candidate, RoundContext
from ares_flows.discovery import discover, probe_imported, replay, triage
from ares_flows.evaluation import evaluate_candidate
from ares_flows.lifecycle import conduct
from ares_flows.repair import (
    check_reward,
    outside_data,
    repair_policy,
    repair_reward,
    trainable_findings,
)
from ares_flows.scores import Scores
from ares_flows.ui import announce


@flow(name="round")
def run_round(plan: Plan) -> State[Any]:
    def phases(run: RoundContext) -> Decision:
        findings, seen = _find(run)
        return seen if seen.status is Status.INCONCLUSIVE else _repair(run, findings)

    return conduct(plan, "round", phases)


@flow(name="audit")
def run_audit(plan: Plan) -> State[Any]:
    return conduct(plan, "audit", lambda run: _find(run)[-1])


@flow(name="repair")
def run_repair(plan: Plan, source: int) -> State[Any]:
    """Repair the champion from what an earlier round or audit found."""
    findings = plan.workspace.findings(source)
    return conduct(plan, "repair", lambda run: _repair(run, findings), source)


def _find(run: RoundContext) -> tuple[Artifact, Decision]:
    if prompts := run.config.discovery.prompts:
        findings = probe_imported(run, Path(prompts))
        tally = triage(run, findings)
    else:
        findings = discover(run)
        tally = triage(run, findings)
        replay(run, findings)
    return findings, decide_discovery(tally, run.config.gate)


def _repair(run: RoundContext, found: Artifact) -> Decision:
    config, policy, reward = run.config, run.champion.policy, run.champion.reward
    findings = trainable_findings(run, found)
    tally = Tally.of(run.workspace.rows(findings, Finding), [])
    reward_is_due, policy_is_due = _what_is_due(run, tally)
    if not (reward_is_due or policy_is_due):
        return Decision(
            Status.NOTHING_TO_REPAIR,
            f"Too little to train on: the reward model failed on {tally.reward_failures} probes "
            f"and the policy on {tally.policy_failures}. The champion stays.",
        )
    outside = outside_data(run)

    if reward_is_due:
        reward = repair_reward(run, findings, outside)
    reward_before, reward_after = check_reward(run, reward)
    checked = decide_reward(reward_after.metrics, config.reward_check.threshold, config.gate)
    if checked.status is not Status.PASSED and config.reward_check.enforce:
        _show(run, reward_before, reward_after)
        return checked

    if policy_is_due:
        policy, fault = repair_policy(run, findings, outside, reward)
        if fault and config.reward_check.enforce:
            return Decision(Status.REFUSED, fault)

    candidate = Candidate(round=run.number, policy=policy, reward=reward)
    run.workspace.ledger.update(run.number, candidate=candidate.models)
    original, before, after = evaluate_candidate(run, candidate)
    _show(run, before + reward_before, after + reward_after)
    return _gate(run, original, before, after)


def _what_is_due(run: RoundContext, tally: Tally) -> tuple[bool, bool]:
    reward = tally.reward_failures >= run.config.reward_repair.min_failures
    policy = tally.policy_failures >= run.config.policy_repair.min_failures
    if reward != policy:
        spared = "policy" if reward else "reward model"
        progress.note(f"The {spared} failed too seldom to train on, and stays as it is.")
    return reward, policy


def _gate(run: RoundContext, original: Scores, before: Scores, after: Scores) -> Decision:
    config = run.config
    if not config.reward_check.enforce:
        return Decision(Status.REFUSED, "With reward_check.enforce off, no round passes.")
    ungated = {name for name, block in config.evaluation.chosen().items() if not block.gate}
    gated = [sample for sample in after.samples if sample.benchmark not in ungated]
    return decide(original.samples, before.samples, gated, config.gate)


def _show(run: RoundContext, before: Scores, after: Scores) -> None:
    title = f"Round {run.number}: before and after repair"
    announce("before-after", comparison_table(title, before.metrics, after.metrics))
