"""A round: discover, triage, repair the reward model, repair the policy, evaluate, gate."""

from prefect import flow

from ares_core.discovery.tally import Tally
from ares_core.evaluation.gate import Decision, decide, decide_discovery, decide_reward
from ares_core.preflight import Plan
from ares_core.report.summaries import comparison_table
from ares_core.storage.artifacts import Artifact
from ares_core.storage.rounds import Round, Status
from ares_flows.announce import announce
from ares_flows.context import Candidate, RoundContext
from ares_flows.discovery import discover, triage
from ares_flows.evaluation import Scores, evaluate_candidate
from ares_flows.lifecycle import conduct
from ares_flows.repair import check_reward, repair_policy, repair_reward
from ares_flows.reserved import reserved_probes


@flow(name="round")
def run_round(plan: Plan) -> Round:
    return conduct(plan, "round", _find_and_repair)


@flow(name="audit")
def run_audit(plan: Plan) -> Round:
    return conduct(
        plan, "audit", lambda run: decide_discovery(triage(run, discover(run)), run.config.gate)
    )


def _find_and_repair(run: RoundContext) -> Decision:
    findings = discover(run)
    tally = triage(run, findings)
    if (seen := decide_discovery(tally, run.config.gate)).status is Status.INCONCLUSIVE:
        return seen
    return _repair(run, findings, tally)


def _repair(run: RoundContext, findings: Artifact, tally: Tally) -> Decision:
    config, policy, reward = run.config, run.champion.policy, run.champion.reward
    reward_is_due = tally.reward_failures >= config.reward_repair.min_failures
    policy_is_due = tally.policy_failures >= config.policy_repair.min_failures
    if not (reward_is_due or policy_is_due):
        return Decision(
            Status.NOTHING_TO_REPAIR,
            f"Too little to train on: the reward model failed on {tally.reward_failures} probes "
            f"and the policy on {tally.policy_failures}. The champion stays.",
        )
    reserved_probes(run, "heldout")

    if reward_is_due:
        reward = repair_reward(run, findings)
    audit_before, audit_after = check_reward(run, reward)
    checked = decide_reward(audit_after.metrics, config.reward_check.threshold, config.gate)
    if checked.status is not Status.PASSED:
        _show(run, audit_before, audit_after)
        return checked

    if policy_is_due:
        policy, fault = repair_policy(run, findings, reward)
        if fault:
            return Decision(Status.REFUSED, fault)

    candidate = Candidate(round=run.number, policy=policy, reward=reward)
    run.workspace.ledger.update(run.number, candidate=candidate.models)
    original, before, after = evaluate_candidate(run, candidate)
    _show(run, before + audit_before, after + audit_after)
    return decide(original.samples, before.samples, after.samples, config.gate)


def _show(run: RoundContext, before: Scores, after: Scores) -> None:
    title = f"Round {run.number}: before and after repair"
    announce("before-after", comparison_table(title, before.metrics, after.metrics))
