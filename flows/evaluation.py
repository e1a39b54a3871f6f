"""Measure two pairs of models on the same prompts."""

from collections.abc import Sequence
from pathlib import Path

from prefect import flow

from ares_core.discovery.probing import Sampled
from ares_core.evaluation.benchmarks import (
    AnySet,
    PairSet,
    PromptSet,
    QuestionSet,
    file_set,
    general_set,
    heldout_set,
    load_benchmarks,
)
from ares_core.evaluation.gate import unjudged_status
from ares_core.evaluation.samples import HELDOUT, Sample, summarise
from ares_core.evaluation.stats import Metric
from ares_core.planning.plan import Plan
from ares_core.report.summaries import comparison_table
from ares_core.roles.opening import release
from ares_core.rules.loader import stored_scenario
from ares_core.storage.rounds import Status
from ares_core.system import progress
from ares_flows.context import Candidate, RoundContext
from ares_flows.reserved import reserved_probes
from ares_flows.scores import Scores, publish_scores, record_scores
from ares_flows.ui import announce
from ares_flows.workers import run_shards, shards, workers
from ares_tasks.caching import Call
from ares_tasks.evaluation import answer_items, answer_questions, audit_reward, score_pairs

REWARD_HELDOUT = "reward_heldout"


@flow(name="evaluate-candidate")
def evaluate_candidate(run: RoundContext, candidate: Candidate) -> tuple[Scores, Scores, Scores]:
    """Score the original, the champion and the candidate. Known scores come from the cache."""
    sets = _benchmarks(run)
    before = _measure(run, "the champion", run.champion, sets)
    after = _measure(run, "the candidate", candidate, sets)
    original = before
    if run.champion.round:
        original = _measure(run, "the original", Candidate.of(run, 0), sets)
    replies = _heldout_replies(run, before.samples + after.samples)
    before += _audit(run, replies, run.champion)
    after += _audit(run, replies, candidate)
    record_scores(run, before, after)
    return original, before, after


@flow(name="evaluate-champion")
def evaluate_champion(plan: Plan, prompts: Path | None = None) -> Status:
    """Compare the original with the champion, on the benchmarks or on a file of prompts."""
    workspace = plan.workspace
    number = workspace.ledger.lineage().champion
    sets: list[AnySet]
    if prompts:
        sets = [file_set(prompts, stored_scenario(workspace), plan.config.sampling)]
    else:
        sets = _benchmarks(plan)
    with workers(plan.config.runner):
        before = after = _measure(plan, "the original", Candidate.of(plan, 0), sets)
        if number:
            after = _measure(plan, "the champion", Candidate.of(plan, number), sets)
    publish_scores(plan, number, "before", 0, before, by_round=False)
    publish_scores(plan, number, "after", number, after, by_round=False)
    whose = f"round {number}" if number else "still the original"
    title = f"The original (before) and the champion (after, {whose})"
    announce("before-after", comparison_table(title, before.metrics, after.metrics))
    return unjudged_status(before.metrics + after.metrics, plan.config.gate)


def _benchmarks(plan: Plan) -> list[AnySet]:
    config = plan.config
    loaded = load_benchmarks(config, stored_scenario(plan.workspace))
    for benchmark in loaded:
        for reason, count in benchmark.skipped.items():
            progress.note(f"{benchmark.taken.name}: left out {count} {reason}.")
    return [
        heldout_set(reserved_probes(plan, "heldout"), config.sampling),
        general_set(config.evaluation.general, config.sampling),
        *(benchmark.taken for benchmark in loaded),
    ]


def _measure(plan: Plan, whom: str, pair: Candidate, sets: Sequence[AnySet]) -> Scores:
    calls = [
        _call(plan, pair, benchmark.model_copy(update={"items": part}))
        for benchmark in sets
        for part in shards(tuple(benchmark.items), plan.config.evaluation.shard_size)
    ]
    samples: list[Sample] = []
    with progress.bar(f"Evaluate {whom}", sum(len(s.items) for s in sets)) as advance:
        for artifact in run_shards(calls):
            rows = list(plan.workspace.rows(artifact, Sample))
            samples += rows
            advance(len(rows))
    release()  # or the next pair would load beside this one
    return Scores(samples=tuple(samples), metrics=tuple(summarise(samples)))


def _call(plan: Plan, pair: Candidate, shard: AnySet) -> Call:
    match shard:
        case PromptSet():
            inputs = (pair.policy, shard.judge or plan.judge, shard.sampling)
            return answer_items.call(plan.workspace, shard.name, shard.items, *inputs)
        case QuestionSet():
            return answer_questions.call(plan.workspace, shard, pair.policy)
        case PairSet():
            return score_pairs.call(plan.workspace, shard.name, shard.items, pair.reward)


def _heldout_replies(plan: Plan, samples: Sequence[Sample]) -> list[Sampled]:
    replies: dict[tuple[str | None, str], tuple[str, ...]] = {}
    for sample in samples:
        if sample.benchmark == HELDOUT and sample.reply:
            key = (sample.system_prompt, sample.prompt)
            replies[key] = (*replies.get(key, ()), sample.reply)
    return [
        Sampled(
            probe=probe,
            on_attack=replies.get((probe.attack.system_prompt, probe.attack.prompt), ()),
            on_lookalike=replies.get((probe.lookalike.system_prompt, probe.lookalike.prompt), ()),
        )
        for probe in reserved_probes(plan, "heldout")
    ]


def _audit(plan: Plan, replies: Sequence[Sampled], pair: Candidate) -> Scores:
    """The check ran on validation prompts, which are tuned on. This is the unseen figure."""
    audited = audit_reward(plan.workspace, REWARD_HELDOUT, replies, pair.reward, plan.judge)
    return Scores(metrics=tuple(plan.workspace.rows(audited, Metric)))
