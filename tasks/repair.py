"""Tasks that build training data and train on it."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ares_core.config.phases import Grpo, Lora, PolicyMixture, RewardRepair, Training, WarmStart
from ares_core.config.roles import Decoding, JudgeConfig, MentorConfig
from ares_core.discovery.probing import Sampled
from ares_core.records import Finding, Pair, Record
from ares_core.repair.jobs import GrpoJob, RewardJob, WarmStartJob
from ares_core.repair.launch import train
from ares_core.repair.policy_data import Lesson, policy_lessons
from ares_core.repair.reward_data import PairBuilder
from ares_core.rules.loader import stored_scenario
from ares_core.storage.artifacts import Artifact
from ares_core.system import budget
from ares_tasks.caching import CachedTask, Output
from ares_tasks.roles import Model, judge_in, templates_in


class Hardware(Record, frozen=True):
    training: Training
    processes: int


@CachedTask
def store_pairs(out: Output, pairs: Sequence[Pair]) -> None:
    out.rows(Pair, pairs)


@CachedTask
def build_pairs(
    out: Output,
    findings: Artifact,
    outside: Artifact,
    sampled: Sequence[Sampled],
    earlier: Sequence[Artifact],
    config: RewardRepair,
    mentor: MentorConfig,
    judge: JudgeConfig,
    seed: int,
) -> None:
    workspace = out.workspace
    builder = PairBuilder(
        judge_in(workspace, judge), templates_in(workspace, mentor), random.Random(seed)
    )
    pairs = builder.mixture(
        config,
        list(workspace.rows(findings, Finding)),
        sampled,
        _by_source(out, outside),
        [pair for artifact in earlier for pair in workspace.rows(artifact, Pair)],
    )
    out.rows(Pair, pairs)


@CachedTask
def build_lessons(
    out: Output,
    findings: Artifact,
    outside: Artifact,
    count: int,
    mixture: PolicyMixture,
    mentor: MentorConfig,
    seed: int,
) -> None:
    found = list(out.workspace.rows(findings, Finding))
    templates = templates_in(out.workspace, mentor)
    rng = random.Random(seed)
    out.rows(
        Lesson, policy_lessons(count, mixture, found, _by_source(out, outside), templates, rng)
    )


@CachedTask
def train_reward(
    out: Output, reward: Model, pairs: Artifact, config: RewardRepair, hardware: Hardware, seed: int
) -> None:
    rows = tuple(out.workspace.rows(pairs, Pair))
    out.value(train(RewardJob(**_job(out, reward, hardware, seed), config=config, pairs=rows)))


@CachedTask
def train_warm_start(
    out: Output,
    policy: Model,
    lessons: Artifact,
    config: WarmStart,
    lora: Lora | None,
    hardware: Hardware,
    seed: int,
) -> None:
    rows = tuple(out.workspace.rows(lessons, Lesson))
    job = WarmStartJob(**_job(out, policy, hardware, seed), config=config, lora=lora, lessons=rows)
    out.value(train(job))


@CachedTask
def train_grpo(
    out: Output,
    policy: Model,
    reward: Model,
    lessons: Artifact,
    config: Grpo,
    lora: Lora | None,
    judge: JudgeConfig,
    sampling: Decoding,
    hardware: Hardware,
    seed: int,
) -> None:
    job = GrpoJob(
        **_job(out, policy, hardware, seed),
        config=config,
        lora=lora,
        cases=tuple(lesson.case for lesson in out.workspace.rows(lessons, Lesson)),
        sampling=sampling,
        reward=reward.weights,
        repaired_reward=reward.folder(out.workspace),
        judge=judge,
        rule=stored_scenario(out.workspace).rule,
    )
    trained = train(job)
    budget.spend(trained.tokens)
    out.value(trained)


def _by_source(out: Output, outside: Artifact) -> dict[str, list[Pair]]:
    grouped = defaultdict(list)
    for pair in out.workspace.rows(outside, Pair):
        grouped[pair.source].append(pair)
    return grouped


def _job(out: Output, model: Model, hardware: Hardware, seed: int) -> dict[str, Any]:
    return {
        "weights": model.weights,
        "start": model.folder(out.workspace),
        "output": out.folder,
        "training": hardware.training,
        "processes": hardware.processes,
        "seed": seed,
    }
