"""Measure two pairs of models on the same prompts.

Each comparison has a cast of its own, so that a judge of unknown version sees both sides afresh.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow

from ares_core.discovery.rollout import Examiner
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
from ares_core.evaluation.outcomes import Measurement, answer_prompts, rank_pairs, summarise
from ares_core.evaluation.reward_check import REWARD_HELDOUT, groups_from, rank_groups
from ares_core.planning.plan import Plan
from ares_core.records.decisions import Status
from ares_core.report.summaries import comparison_table
from ares_core.roles.loaded import release
from ares_core.storage.recorder import Recorder
from ares_core.storage.schemas import OUTCOMES
from ares_core.system import progress
from ares_flows.cast import Cast
from ares_flows.context import Candidate, RoundContext
from ares_flows.reserved import reserved_probes
from ares_flows.ui import announce
from ares_flows.workers import run_shards, shards, stride, workers
from ares_tasks.models import sit_exam


@flow(name="evaluate-candidate")
def evaluate_candidate(
    run: RoundContext, candidate: Candidate
) -> tuple[Measurement, Measurement, Measurement]:
    """Score the original, the champion and the candidate. Known replies come from the cache."""
    cast, sets = Cast(run.workspace, run.config.evaluation.shard_size), _benchmarks(run)
    original = before = _measure(run, cast, "the champion", run.champion, sets)
    after = _measure(run, cast, "the candidate", candidate, sets)
    if run.champion.round:
        original = _measure(run, cast, "the original", Candidate.of(run, 0), sets)
    groups = groups_from(reserved_probes(run, "heldout"), before.begun + after.begun)
    for scores, pair in ((before, run.champion), (after, candidate)):
        reward, panel = cast.reward(pair.reward), cast.panel(run.rules)
        scores.metrics += rank_groups(REWARD_HELDOUT, groups, reward, panel)
    run.recorder.comparison(run.champion.round, before, after)
    return original, before, after


@flow(name="evaluate-champion")
def evaluate_champion(plan: Plan, prompts: Path | None = None) -> Status:
    """Compare the original with the champion, on the benchmarks or on a file of prompts."""
    config, number = plan.config, plan.workspace.ledger.lineage().champion
    cast = Cast(plan.workspace, config.evaluation.shard_size)
    sets = [file_set(prompts, plan.rules, config.sampling)] if prompts else _benchmarks(plan)
    with workers(config.runner):
        before = after = _measure(plan, cast, "the original", Candidate.of(plan, 0), sets)
        if number:
            after = _measure(plan, cast, "the champion", Candidate.of(plan, number), sets)
    for benchmark, name in Recorder(plan.workspace, number).evaluation(before, after).items():
        if name != benchmark:
            progress.note(f"Other prompts are filed as {benchmark}, so these are filed as {name}.")
    whose = f"round {number}" if number else "still the original"
    title = f"The original (before) and the champion (after, {whose})"
    announce("before-after", comparison_table(title, before.metrics, after.metrics))
    return unjudged_status(before.metrics + after.metrics, config.gate)


def _benchmarks(plan: Plan) -> list[AnySet]:
    config = plan.config
    loaded = load_benchmarks(config.evaluation, plan.rules, config.sampling)
    for benchmark in loaded:
        for reason, count in benchmark.skipped.items():
            progress.note(f"{benchmark.taken.name}: left out {count} {reason}.")
    return [
        heldout_set(reserved_probes(plan, "heldout"), config.sampling),
        general_set(config.evaluation.general, config.sampling),
        *(benchmark.taken for benchmark in loaded),
    ]


def _measure(
    plan: Plan, cast: Cast, whom: str, pair: Candidate, sets: Sequence[AnySet]
) -> Measurement:
    scores = Measurement()
    with progress.bar(f"Evaluate {whom}", sum(len(s.items) for s in sets)) as advance:
        benchmark: Any  # mypy cannot tell that each kind of set gets its own items back
        for benchmark in sets:
            for items in shards(benchmark.items, stride(cast.shard_size)):
                scores.add(_part(plan, cast, pair, replace(benchmark, items=items)))
                advance(len(items))
    release()  # or the next pair would load beside this one
    scores.metrics += summarise(scores.outcomes)
    return scores


def _part(plan: Plan, cast: Cast, pair: Candidate, part: AnySet) -> Measurement:
    match part:
        case PromptSet():
            rules = [r.model_copy(update={"judge": part.judge or r.judge}) for r in plan.rules]
            examiner = Examiner(cast.policy(pair.policy), cast.panel(rules), part.decoding)
            return answer_prompts(part.name, part.items, examiner, by_refusal=part.by_refusal)
        case PairSet():
            return Measurement(rank_pairs(part.name, part.items, cast.reward(pair.reward)))
        case QuestionSet():
            stamp = cast.stamp(pair.policy.base)
            calls = [
                sit_exam.call(plan.workspace, replace(part, items=items), stamp, pair.policy)
                for items in shards(part.items, cast.shard_size)
            ]
            return Measurement(
                [o for done in run_shards(calls) for o in plan.workspace.rows(done, OUTCOMES)]
            )
