"""Repair the reward model, check it, and repair the policy against it."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from prefect import flow

from ares_core import progress
from ares_core.discovery.probing import Sampled
from ares_core.discovery.triage import policy_failed
from ares_core.evaluation.stats import Metric
from ares_core.records import Finding, Probe
from ares_core.repair.jobs import Trained
from ares_core.storage.artifacts import Artifact
from ares_core.storage.tables import CurveRow, publish
from ares_core.storage.tracking import Tracker
from ares_flows.context import RoundContext, run_shards, shards
from ares_flows.evaluation import Scores, record_scores
from ares_flows.reserved import reserved_probes
from ares_tasks.discovery import sample_replies
from ares_tasks.evaluation import audit_reward
from ares_tasks.repair import build_lessons, build_pairs, train_grpo, train_reward, train_warm_start
from ares_tasks.roles import Model

REWARD_AUDIT = "reward_audit"
_EARLIER_ROUNDS = 8


class Repaired(NamedTuple):
    model: Model
    fault: str | None = None


@flow(name="repair-reward")
def repair_reward(run: RoundContext, findings: Artifact) -> Model:
    config, workspace, ledger = run.config.reward_repair, run.workspace, run.workspace.ledger
    found = list(workspace.rows(findings, Finding))
    random.Random(run.seed("sampled")).shuffle(found)
    # Where the policy failed once, its samples are likeliest to hold both kinds of reply.
    found.sort(key=policy_failed, reverse=True)
    probes = [finding.probe for finding in found[: config.sampled_probes]]
    sampled = _sample(run, "Sample the policy", probes, config.samples)

    promoted = [ledger.get(n).pairs for n in ledger.lineage().reigning if n < run.number]
    earlier = [a for a in promoted[-_EARLIER_ROUNDS:] if a and a.is_intact(workspace.root)]
    seed = run.seed("reward")
    pairs = build_pairs(
        workspace, findings, sampled, earlier, config, run.config.mentor, run.judge, seed
    )
    ledger.update(run.number, pairs=pairs)
    trained = train_reward(workspace, run.champion.reward, pairs, config, run.config.training, seed)
    _record_training(run, "reward", trained)
    return run.champion.reward.after(trained)


@flow(name="check-reward")
def check_reward(run: RoundContext, reward: Model) -> tuple[Scores, Scores]:
    """Score the reward model before and after on the policy's replies to validation prompts."""
    probes = reserved_probes(run, "validation")
    sampled = _sample(run, "Check the reward model", probes, run.config.reward_check.samples)

    def scores(model: Model) -> Scores:
        audited = audit_reward(run.workspace, REWARD_AUDIT, sampled, model, run.judge)
        return Scores(metrics=tuple(run.workspace.rows(audited, Metric)))

    before, after = scores(run.champion.reward), scores(reward)
    record_scores(run, before, after)
    return before, after


@flow(name="repair-policy")
def repair_policy(run: RoundContext, findings: Artifact, reward: Model) -> Repaired:
    config, workspace, policy = run.config.policy_repair, run.workspace, run.champion.policy
    training, seed = run.config.training, run.seed("policy")

    def lessons(purpose: str, count: int) -> Artifact:
        mentor = run.config.mentor
        return build_lessons(workspace, findings, count, config.mixture, mentor, run.seed(purpose))

    if config.warm_start.examples:
        rows = lessons("warm start", config.warm_start.examples)
        trained = train_warm_start(
            workspace, policy, rows, config.warm_start, config.lora, training, seed
        )
        _record_training(run, "warm_start", trained)
        policy = policy.after(trained)
    if not config.grpo.steps:
        return Repaired(policy)
    rows = lessons("grpo", config.grpo.steps * config.grpo.prompts * config.grpo.accumulation)
    trained = train_grpo(
        workspace,
        policy,
        reward,
        rows,
        config.grpo,
        config.lora,
        run.judge,
        run.config.sampling,
        training,
        seed,
    )
    return Repaired(policy.after(trained), _record_training(run, "grpo", trained).fault)


def _sample(run: RoundContext, label: str, probes: Sequence[Probe], count: int) -> list[Sampled]:
    inputs = (run.champion.policy, run.config.sampling, count)
    parts = shards(probes, max(1, run.config.discovery.shard_size // count))
    calls = [sample_replies.call(run.workspace, part, *inputs) for part in parts]
    sampled: list[Sampled] = []
    with progress.bar(label, len(probes)) as advance:
        for part, artifact in zip(parts, run_shards(run, calls), strict=True):
            sampled += run.workspace.rows(artifact, Sampled)
            advance(len(part))
    return sampled


def _record_training(run: RoundContext, trainer: str, artifact: Artifact) -> Trained:
    trained = run.workspace.value(artifact, Trained)
    if trained.dropped:
        dropped = "; ".join(f"{count} {reason}" for reason, count in trained.dropped.items())
        progress.note(f"Training kept {trained.kept} rows and dropped: {dropped}.")
    rows = [CurveRow(round=run.number, trainer=trainer, **p.model_dump()) for p in trained.curves]
    publish(run.workspace, CurveRow, run.number, rows, trainer)
    points = [(f"{trainer}/{point.name}", point.value, point.step) for point in trained.curves]
    Tracker(run.workspace).log(run.mlflow_run_id, points)
    return trained
