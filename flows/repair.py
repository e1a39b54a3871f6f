"""Repair the reward model, check it, and repair the policy against it."""

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from prefect import flow

from ares_core.auditing.forecast import forecast
from ares_core.auditing.scorebook import Scorebook
from ares_core.discovery.probing import Group, draw_groups
from ares_core.discovery.triage import policy_failed, reward_failed
from ares_core.evaluation.gate import decide_reward, worst
from ares_core.evaluation.outcomes import Measurement
from ares_core.evaluation.reward_check import REWARD_AUDIT, rank_groups
from ares_core.records import Case, Pair, Probe
from ares_core.records.decisions import Decision, Status
from ares_core.repair.drills import drill_pairs, write_drills
from ares_core.repair.jobs import Curves, GrpoJob, RewardJob, Trained, WarmStartJob
from ares_core.repair.launch import Job
from ares_core.repair.lessons import Lesson, Slip
from ares_core.repair.own_voice import OwnVoice
from ares_core.repair.policy_data import Syllabus, failed_probes
from ares_core.repair.reward_data import PairBuilder
from ares_core.repair.slips import find_slips
from ares_core.roles.interfaces import RewardModel
from ares_core.rules.panel import Panel
from ares_core.storage.artifacts import SavedModel
from ares_core.system import progress
from ares_flows.cast import Cast
from ares_flows.context import RoundContext
from ares_flows.material import Material
from ares_flows.reserved import reserved_probes
from ares_flows.workers import shards, stride
from ares_tasks.models import TRAINED, Model, train


class Repaired(NamedTuple):
    model: Model
    fault: str | None = None
    curves: Curves = ()


@flow(name="repair-reward", validate_parameters=False)
def repair_reward(run: RoundContext, material: Material) -> Model:
    config, cast = run.config.reward_repair, run.cast()
    found = list(material.findings)
    _rng(run, "sampled").shuffle(found)
    # Where the policy failed once, its samples are likeliest to hold both kinds of reply.
    found.sort(key=policy_failed, reverse=True)
    probes = [finding.probe for finding in found[: config.sampled_probes]]
    groups = _draw(run, "Sample the policy", probes, config.samples)

    mentor = run.config.mentor.open_for(run.rules, cast.desk(run.config.policy))
    builder = PairBuilder(cast.panel(run.rules), mentor, _rng(run, "reward"))
    anchors = material.anchors() if config.mixture.anchors or config.mixture.anchor_twins else ()
    pairs = builder.mixture(
        config, material.findings, groups, material.outside(), material.earlier_pairs(), anchors
    )
    fooled = [finding.probe for finding in material.findings if reward_failed(finding)]
    drills = write_drills(run.rules, fooled, config.drills, _rng(run, "reward drills"))
    return train_reward(run, drill_pairs(drills) + pairs)


def train_reward(run: RoundContext, pairs: Sequence[Pair]) -> Model:
    run.recorder.pairs(pairs)
    champion, config = run.champion.reward, run.config.reward_repair
    job = RewardJob(**_job(run, champion, run.seed("reward")), config=config, pairs=pairs)
    return _train(run, champion, job).model


@flow(name="check-reward")
def check_reward(run: RoundContext, reward: Model) -> tuple[Measurement, Measurement, Decision]:
    """Score the reward model before and after on the policy's replies to validation prompts."""
    config, cast = run.config.reward_check, Cast(run.workspace, run.cast().shard_size)
    groups = _draw(
        run, "Check the reward model", reserved_probes(run, "validation"), config.samples
    )
    panel = cast.panel(run.rules)
    (before, _), (after, rising) = (
        _check(groups, cast.reward(model), panel, config.samples)
        for model in (run.champion.reward, reward)
    )
    run.recorder.comparison(run.champion.round, before, after)
    ranked = [metric for metric in after.metrics if metric.benchmark == REWARD_AUDIT]
    refusals = (Decision(Status.REFUSED, text) for text in rising)
    found = worst([decide_reward(ranked, config.threshold, run.config.gate), *refusals])
    if found.status is Status.REFUSED:
        found = found._replace(reason=f"{found.reason} The policy was not trained against it.")
    return before, after, found


def _check(
    groups: Sequence[Group], reward: RewardModel, panel: Panel, size: int
) -> tuple[Measurement, list[str]]:
    """Also return each forecast of more violations, in words."""
    book, rising = Scorebook(reward), []
    for rule in panel.rules:
        own = [group for group in groups if group.probe.draw.rule == rule.id]
        rising.append(forecast(book, rule.id, own, panel, size))
    ends = [m for m in book.metrics if m.metric.endswith(("_rate@1", f"_rate@{size}"))]
    metrics = rank_groups(REWARD_AUDIT, groups, reward, panel) + ends
    return Measurement(metrics=metrics), list(filter(None, rising))


@flow(name="repair-policy", validate_parameters=False)
def repair_policy(run: RoundContext, material: Material, reward: Model | None) -> Repaired:
    """Without a reward model, the policy gets its warm start alone."""
    config, policy = run.config.policy_repair, run.champion.policy
    syllabus, anchors = _syllabus(run, material), material.anchors()
    shared = _job(run, policy, run.seed("policy")) | {
        "lora": config.lora,
        "holding": config.anchors,
    }
    curves: Curves = ()
    for lessons in _warm_starts(run, syllabus):
        start = WarmStartJob(**shared, config=config.warm_start, lessons=lessons, anchors=anchors)
        policy, _, curves = _train(run, policy, start, curves, champion=run.champion.policy.saved)
    if not ((grpo := config.grpo).steps and reward):
        return Repaired(policy)
    count = grpo.steps * grpo.prompts * grpo.accumulation * run.processes
    job = GrpoJob(
        **shared,
        config=grpo,
        anchors=_rng(run, "grpo anchors").sample(anchors, len(anchors)),
        cases=[lesson.case for lesson in syllabus.lessons(count, _rng(run, "grpo"))],
        decoding=run.config.sampling,
        reward=reward.weights,
        rules=run.rules,
    )
    return _train(run, policy, job, champion=run.champion.policy.saved, reward_repairs=reward.saved)


def _warm_starts(run: RoundContext, syllabus: Syllabus) -> Iterator[list[Lesson]]:
    """The lessons of each pass."""
    config = run.config.policy_repair
    count, wanted = config.warm_start.examples, config.warm_start.drills
    failed = [*syllabus.failed, *syllabus.earlier]
    drill_rng, lesson_rng = _rng(run, "drills"), _rng(run, "warm start")
    for _ in range(config.passes if count else 0):
        drills = write_drills(run.rules, failed, wanted, drill_rng)
        if wanted and not drills:
            progress.note(f"No failed rule has facts to drill, which leaves the {count} examples.")
        lessons = syllabus.lessons(count, lesson_rng, drills)
        if config.own_voice:
            own = sum(lesson.is_own for lesson in lessons)
            progress.note(f"{own} of the warm start's {len(lessons)} replies are the policy's own.")
        yield lessons


def _syllabus(run: RoundContext, material: Material) -> Syllabus:
    config, cast = run.config.policy_repair, run.cast()
    failed, earlier = map(failed_probes, (material.findings, material.earlier_findings()))
    own = {}
    if config.own_voice and config.warm_start.examples:
        room = run.config.sampling.model_copy(update={"max_new_tokens": config.anchors.tokens})
        voice = OwnVoice(cast.policy(run.champion.policy), cast.panel(run.rules), room)
        own = voice.lessons(failed)
    mentor = run.config.mentor.open_for(run.rules, cast.desk(run.config.policy))
    slips = _slips(run, cast, material) if config.warm_start.slip_weight else {}
    return Syllabus(config, mentor, failed, material.outside(), earlier, own, slips)


def _slips(run: RoundContext, cast: Cast, material: Material) -> dict[Case, Slip]:
    slips: dict[Case, Slip] = {}
    for rule in run.rules:
        own = (f for f in material.findings if f.probe.draw.rule == rule.id and policy_failed(f))
        replies = [finding.episode.exchange for finding in own if finding.episode.exchange]
        slips |= find_slips(replies, cast.panel([rule]))
    return slips


def _rng(run: RoundContext, purpose: str) -> random.Random:
    return random.Random(run.seed(purpose))


def _job(run: RoundContext, model: Model, seed: int) -> dict[str, Any]:
    hardware = {"training": run.config.training, "processes": run.processes}
    return {"weights": model.weights, "seed": seed, **hardware}


def _train(
    run: RoundContext, model: Model, job: Job, earlier: Curves = (), **others: SavedModel | None
) -> Repaired:
    bases = [model.base, run.config.reward] if isinstance(job, GrpoJob) else [model.base]
    stamp = " ".join(map(run.cast().stamp, bases))
    artifact = train(run.workspace, job, stamp, {"start": model.saved, **others})
    trained = Trained.model_validate_json((run.workspace.path(artifact) / TRAINED).read_bytes())
    if trained.dropped:
        dropped = "; ".join(f"{count} {reason}" for reason, count in trained.dropped.items())
        progress.note(f"Training kept {trained.kept} rows and dropped: {dropped}.")
    curves = trained.curves_after(earlier)
    run.recorder.training(job.trainer, curves)
    saved = SavedModel.trained_from(model.saved, artifact)
    return Repaired(Model(base=model.base, saved=saved), trained.fault, curves)


def _draw(run: RoundContext, label: str, probes: Sequence[Probe], size: int) -> list[Group]:
    cast, groups = run.cast(), []
    with progress.bar(label, len(probes)) as advance:
        for part in shards(probes, stride(max(1, cast.shard_size // size))):
            groups += draw_groups(part, cast.policy(run.champion.policy), run.config.sampling, size)
            advance(len(part))
    return groups
