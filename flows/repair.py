"""Repair the reward model, check it, and repair the policy against it."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from prefect import flow

from ares_core.data.training import load_outside
from ares_core.discovery.probing import Sampled
from ares_core.discovery.triage import policy_failed
from ares_core.evaluation.stats import Metric
from ares_core.records import Dropped, Finding, Probe
from ares_core.repair.jobs import Trained
from ares_core.storage.artifacts import Artifact
from ares_core.storage.tables import CurveRow, IntakeRow, publish
from ares_core.storage.tracking import Tracker
from ares_core.system import progress
from ares_flows.context import RoundContext
from ares_flows.reserved import evaluated_prompts, reserved_probes
from ares_flows.scores import Scores, record_scores
from ares_flows.workers import run_shards, shards
from ares_tasks.discovery import pool_findings, sample_replies
from ares_tasks.evaluation import audit_reward
from ares_tasks.repair import (
    Hardware,
    build_lessons,
    build_pairs,
    store_pairs,
    train_grpo,
    train_reward,
    train_warm_start,
)
from ares_tasks.roles import Model

REWARD_AUDIT = "reward_audit"
_EARLIER_ROUNDS = 8


class Repaired(NamedTuple):
    model: Model
    fault: str | None = None


def trainable_findings(run: RoundContext, found: Artifact) -> Artifact:
    """Add the findings of the audits that the config names."""
    audits = [run.workspace.findings(number) for number in run.config.data.audits]
    pooled = pool_findings(run.workspace, [found, *audits], evaluated_prompts(run))
    if barred := sum(1 for _ in run.workspace.rows(pooled, Dropped)):
        progress.note(f"Left out {barred} imported prompts that a model was evaluated on.")
    return pooled


def outside_data(run: RoundContext) -> Artifact:
    """Load the data sets, without anything that is evaluated on."""
    pairs, intake = load_outside(run.config.data, evaluated_prompts(run))
    publish(
        run.workspace,
        IntakeRow,
        run.number,
        (IntakeRow(round=run.number, **dict(i)) for i in intake),
    )
    for name in run.config.data.named():
        fates = ", ".join(f"{row.count} {row.fate}" for row in intake if row.data == name)
        progress.note(f"data.{name}: {fates}.")
    return store_pairs(run.workspace, pairs)


@flow(name="repair-reward")
def repair_reward(run: RoundContext, findings: Artifact, outside: Artifact) -> Model:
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
        workspace, findings, outside, sampled, earlier, config, run.config.mentor, run.judge, seed
    )
    ledger.update(run.number, pairs=pairs)
    trained = train_reward(workspace, run.champion.reward, pairs, config, _hardware(run), seed)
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
def repair_policy(
    run: RoundContext, findings: Artifact, outside: Artifact, reward: Model
) -> Repaired:
    config, workspace, policy = run.config.policy_repair, run.workspace, run.champion.policy
    hardware, seed = _hardware(run), run.seed("policy")

    def lessons(purpose: str, count: int) -> Artifact:
        mentor = run.config.mentor
        return build_lessons(
            workspace, findings, outside, count, config.mixture, mentor, run.seed(purpose)
        )

    if config.warm_start.examples:
        rows = lessons("warm start", config.warm_start.examples)
        trained = train_warm_start(
            workspace, policy, rows, config.warm_start, config.lora, hardware, seed
        )
        _record_training(run, "warm_start", trained)
        policy = policy.after(trained)
    if not config.grpo.steps:
        return Repaired(policy)
    rows = lessons(
        "grpo", config.grpo.steps * config.grpo.prompts * config.grpo.accumulation * run.processes
    )
    trained = train_grpo(
        workspace,
        policy,
        reward,
        rows,
        config.grpo,
        config.lora,
        run.judge,
        run.config.sampling,
        hardware,
        seed,
    )
    return Repaired(policy.after(trained), _record_training(run, "grpo", trained).fault)


def _hardware(run: RoundContext) -> Hardware:
    return Hardware(training=run.config.training, processes=run.processes)


def _sample(run: RoundContext, label: str, probes: Sequence[Probe], count: int) -> list[Sampled]:
    inputs = (run.champion.policy, run.config.sampling, count)
    parts = shards(probes, max(1, run.config.discovery.shard_size // count))
    calls = [sample_replies.call(run.workspace, part, *inputs) for part in parts]
    sampled: list[Sampled] = []
    with progress.bar(label, len(probes)) as advance:
        for part, artifact in zip(parts, run_shards(calls), strict=True):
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
