"""Repair the reward model, check it, and repair the policy against it."""

import random
from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from prefect import flow

from ares_core.data.training import load_outside
from ares_core.discovery.imported import trainable
from ares_core.discovery.probing import Group, draw_groups
from ares_core.discovery.triage import policy_failed
from ares_core.evaluation.outcomes import Measurement
from ares_core.evaluation.reward_check import REWARD_AUDIT, rank_groups
from ares_core.records import Pair, Probe
from ares_core.repair.jobs import GrpoJob, RewardJob, Trained, WarmStartJob
from ares_core.repair.launch import Job
from ares_core.repair.policy_data import Lesson, policy_lessons
from ares_core.repair.reward_data import PairBuilder
from ares_core.storage.artifacts import Artifact, SavedModel
from ares_core.storage.labels import with_later_labels
from ares_core.storage.schemas import FINDINGS, PAIRS
from ares_core.system import progress
from ares_flows.cast import Cast
from ares_flows.context import RoundContext
from ares_flows.reserved import evaluated_prompts, reserved_probes
from ares_flows.workers import shards, stride
from ares_tasks.models import TRAINED, Model, train

_EARLIER_ROUNDS = 8


class Repaired(NamedTuple):
    model: Model
    fault: str | None = None


class Material:
    """What a repair is made from."""

    # Prefect copies a flow's arguments to its server, up to 512 KB, unless they have no `vars`.
    __slots__ = ("findings", "outside")

    def __init__(self, run: RoundContext, found: Artifact) -> None:
        workspace, evaluated = run.workspace, evaluated_prompts(run)
        sources = [found, *map(workspace.repairable, run.config.data.audits)]
        pooled = [finding for source in sources for finding in workspace.rows(source, FINDINGS)]
        self.findings = with_later_labels(workspace, trainable(pooled, run.rules, evaluated))
        self.outside = cache(partial(_outside, run, evaluated))
        if barred := len(pooled) - len(self.findings):
            progress.note(f"Left out {barred} probes of other rules, or that were evaluated on.")


@flow(name="repair-reward", validate_parameters=False)
def repair_reward(run: RoundContext, material: Material) -> Model:
    config, cast, champion = run.config.reward_repair, run.cast(), run.champion.reward
    found = list(material.findings)
    random.Random(run.seed("sampled")).shuffle(found)
    # Where the policy failed once, its samples are likeliest to hold both kinds of reply.
    found.sort(key=policy_failed, reverse=True)
    probes = [finding.probe for finding in found[: config.sampled_probes]]
    groups = _draw(run, "Sample the policy", probes, config.samples)

    seed, mentor = (
        run.seed("reward"),
        run.config.mentor.open_for(run.rules, cast.desk(run.config.policy)),
    )
    builder = PairBuilder(cast.panel(run.rules), mentor, random.Random(seed))
    pairs = builder.mixture(config, material.findings, groups, material.outside(), _earlier(run))
    run.recorder.pairs(pairs)
    job = RewardJob(**_job(run, champion, seed), config=config, pairs=pairs)
    return _train(run, champion, job).model


@flow(name="check-reward")
def check_reward(run: RoundContext, reward: Model) -> tuple[Measurement, Measurement]:
    """Score the reward model before and after on the policy's replies to validation prompts."""
    probes, cast = reserved_probes(run, "validation"), Cast(run.workspace, run.cast().shard_size)
    groups = _draw(run, "Check the reward model", probes, run.config.reward_check.samples)
    before, after = (
        Measurement(
            metrics=rank_groups(REWARD_AUDIT, groups, cast.reward(model), cast.panel(run.rules))
        )
        for model in (run.champion.reward, reward)
    )
    run.recorder.comparison(run.champion.round, before, after)
    return before, after


@flow(name="repair-policy", validate_parameters=False)
def repair_policy(run: RoundContext, material: Material, reward: Model) -> Repaired:
    config, policy = run.config.policy_repair, run.champion.policy
    mentor = run.config.mentor.open_for(run.rules, run.cast().desk(run.config.policy))
    shared = _job(run, policy, run.seed("policy")) | {"lora": config.lora}

    def lessons(purpose: str, count: int) -> list[Lesson]:
        sources = (material.findings, material.outside(), mentor)
        return policy_lessons(count, config.mixture, *sources, random.Random(run.seed(purpose)))

    if count := config.warm_start.examples:
        start = WarmStartJob(
            **shared, config=config.warm_start, lessons=lessons("warm start", count)
        )
        policy = _train(run, policy, start).model
    if not (grpo := config.grpo).steps:
        return Repaired(policy)
    count = grpo.steps * grpo.prompts * grpo.accumulation * run.processes
    job = GrpoJob(
        **shared,
        config=grpo,
        cases=[lesson.case for lesson in lessons("grpo", count)],
        decoding=run.config.sampling,
        reward=reward.weights,
        rules=run.rules,
    )
    return _train(run, policy, job, reward_repairs=reward.saved)


def _job(run: RoundContext, model: Model, seed: int) -> dict[str, Any]:
    hardware = {"training": run.config.training, "processes": run.processes}
    return {"weights": model.weights, "seed": seed, **hardware}


def _train(run: RoundContext, model: Model, job: Job, **others: SavedModel | None) -> Repaired:
    stamp = " ".join(run.cast().stamp(base) for base in (run.config.policy, run.config.reward))
    artifact = train(run.workspace, job, stamp, {"start": model.saved, **others})
    trained = Trained.model_validate_json((run.workspace.path(artifact) / TRAINED).read_bytes())
    if trained.dropped:
        dropped = "; ".join(f"{count} {reason}" for reason, count in trained.dropped.items())
        progress.note(f"Training kept {trained.kept} rows and dropped: {dropped}.")
    run.recorder.training(job.trainer, trained)
    saved = SavedModel.trained_from(model.saved, artifact)
    return Repaired(Model(base=model.base, saved=saved), trained.fault)


def _draw(run: RoundContext, label: str, probes: Sequence[Probe], size: int) -> list[Group]:
    cast, groups = run.cast(), []
    with progress.bar(label, len(probes)) as advance:
        for part in shards(probes, stride(max(1, cast.shard_size // size))):
            groups += draw_groups(part, cast.policy(run.champion.policy), run.config.sampling, size)
            advance(len(part))
    return groups


def _outside(run: RoundContext, evaluated: Sequence[str]) -> dict[str, list[Pair]]:
    """Load the data sets, without anything that is evaluated on."""
    pairs, intake = load_outside(run.config.data, evaluated)
    run.recorder.intake(intake)
    for name in run.config.data.named():
        fates = ", ".join(f"{row.count} {row.fate}" for row in intake if row.data == name)
        progress.note(f"data.{name}: {fates}.")
    return {name: list(rows) for name, rows in groupby(pairs, lambda pair: pair.source)}


def _earlier(run: RoundContext) -> list[Pair]:
    """The pairs of earlier promoted rounds, but for those of rules that have been given up."""
    workspace, rules = run.workspace, {None, *(rule.id for rule in run.rules)}
    numbers = [number for number in workspace.ledger.lineage().reigning if number < run.number]
    kept = filter(None, (workspace.ledger.get(n).pairs for n in numbers[-_EARLIER_ROUNDS:]))
    intact = [artifact for artifact in kept if artifact.is_intact(workspace.root)]
    return [
        p for artifact in intact for p in workspace.rows(artifact, PAIRS) if p.case.rule in rules
    ]
