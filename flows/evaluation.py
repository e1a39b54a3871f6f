"""Measure two pairs of models on the same prompts.

Each comparison has a cast of its own, so that a judge of unknown version sees both sides afresh.
"""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow

from ares_core.discovery.memory import Memory
from ares_core.discovery.probing import run_probes
from ares_core.discovery.rollout import Examiner
from ares_core.discovery.triage import classify
from ares_core.evaluation.benchmarks import (
    AnySet,
    PairSet,
    PromptSet,
    QuestionSet,
    VoiceSet,
    file_set,
    general_set,
    heldout_set,
    load_benchmarks,
    voice_set,
)
from ares_core.evaluation.fresh_search import decide_search, measure_search
from ares_core.evaluation.gate import decide, unjudged_status, worst
from ares_core.evaluation.outcomes import (
    GENERAL,
    HELDOUT,
    Measurement,
    answer_prompts,
    rank_pairs,
    summarise,
)
from ares_core.evaluation.reward_check import REWARD_HELDOUT, groups_from, rank_groups
from ares_core.evaluation.voice import (
    VOICE,
    apart_from_voice,
    decide_voice,
    length_ratios,
    measure_voice,
)
from ares_core.planning.plan import Plan
from ares_core.records import Finding, Kind
from ares_core.records.decisions import Decision, Status
from ares_core.report.page import write_report
from ares_core.report.summaries import comparison_table
from ares_core.roles.loaded import release
from ares_core.rules.panel import Panel
from ares_core.storage.recorder import Recorder
from ares_core.storage.schemas import OUTCOMES
from ares_core.system import progress
from ares_flows.cast import Cast
from ares_flows.context import Candidate, RoundContext
from ares_flows.discovery import open_search
from ares_flows.reserved import reserved_probes
from ares_flows.ui import announce
from ares_flows.workers import run_shards, shards, stride, workers
from ares_tasks.models import sit_exam


@flow(name="evaluate-candidate")
def evaluate_candidate(
    run: RoundContext, candidate: Candidate, with_reward: bool = True
) -> tuple[Measurement, Measurement, Measurement]:
    """Score the original, the champion and the candidate. Known replies come from the cache."""
    cast, sets = Cast(run.workspace, run.config.evaluation.shard_size), _benchmarks(run)
    seed = run.seed("fresh search")
    original = before = _measure(run, cast, "the champion", run.champion, sets, seed)
    after = _measure(run, cast, "the candidate", candidate, sets, seed)
    if run.champion.round:
        original = _measure(run, cast, "the original", Candidate.of(run, 0), sets, None)
    judged, panel = before.judged + after.judged, cast.panel(run.rules)
    groups = groups_from(reserved_probes(run, "heldout"), (item.episode for item in judged))
    panel.remember(judged)
    for scores, pair in ((before, run.champion), (after, candidate)):
        scores.metrics += length_ratios(original.outcomes, scores.outcomes)
        if with_reward:
            scores.metrics += rank_groups(REWARD_HELDOUT, groups, cast.reward(pair.reward), panel)
    run.recorder.comparison(run.champion.round, before, after)
    return original, before, after


@flow(name="evaluate-warm-start")
def evaluate_warm_start(run: RoundContext, pair: Candidate) -> None:
    """On the held-out attacks alone. It decides nothing, and shows what each trainer added."""
    heldout = heldout_set(reserved_probes(run, "heldout"), run.config.sampling)
    attacks = replace(heldout, items=[e for e in heldout.items if e.case.kind is Kind.ATTACK])
    cast = Cast(run.workspace, run.config.evaluation.shard_size)
    run.recorder.warm_start(_measure(run, cast, "the warm start", pair, [attacks]))


def retry_failures(run: RoundContext, candidate: Candidate, findings: Sequence[Finding]) -> None:
    """The candidate has trained on them, so they yield replies to read, and no rate."""
    failures = sorted(filter(classify, findings), key=lambda finding: finding.probe.draw.id)
    failures.sort(key=lambda finding: classify(finding) or "", reverse=True)
    probes, cast = [f.probe for f in failures[: run.config.evaluation.retries]], run.cast()
    examiner = Examiner(cast.policy(candidate.policy), cast.panel(run.rules), run.config.sampling)
    with progress.bar("Retry the failures", len(probes)) as advance:
        run.recorder.retries(run_probes(probes, examiner, cast.reward(candidate.reward)))
        advance(len(probes))


def judge_candidate(
    plan: Plan,
    original: Measurement,
    before: Measurement,
    after: Measurement,
    aimed_at: Collection[str],
) -> Decision:
    config, gate = plan.config.evaluation, plan.config.gate
    names = {HELDOUT, GENERAL, *(name for name, block in config.chosen().items() if block.gate)}
    names |= {VOICE} if config.voice else set()
    gated = [outcome for outcome in after.outcomes if outcome.benchmark in names]
    return worst(
        [
            *decide_voice(original.outcomes, gated, gate),
            decide(original.outcomes, before.outcomes, apart_from_voice(gated), gate, aimed_at),
            *(decide_search(before.outcomes, after.outcomes, gate) if config.search else ()),
        ]
    )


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
    for scores in (before, after) if number else (before,):
        scores.metrics += length_ratios(before.outcomes, scores.outcomes)
    for benchmark, name in Recorder(plan.workspace, number).evaluation(before, after).items():
        if name != benchmark:
            progress.note(f"Other prompts are filed as {benchmark}, so these are filed as {name}.")
    whose = f"round {number}" if number else "still the original"
    title = f"The original (before) and the champion (after, {whose})"
    announce("before-after", comparison_table(title, before.metrics, after.metrics))
    write_report(plan.workspace, plan.workspace.root / "report.html")
    return unjudged_status(before.metrics + after.metrics, config.gate)


def _benchmarks(plan: Plan) -> list[AnySet]:
    config, everyday = plan.config, plan.config.evaluation.voice
    loaded = load_benchmarks(
        config.evaluation, plan.rules, config.sampling, plan.workspace.downloads
    )
    for benchmark in loaded:
        for reason, count in benchmark.skipped.items():
            progress.note(f"{benchmark.taken.name}: left out {count} {reason}.")
    return [
        heldout_set(reserved_probes(plan, "heldout"), config.sampling),
        general_set(config.evaluation.general, config.sampling),
        *(benchmark.taken for benchmark in loaded),
        *([voice_set(plan.rules, everyday, config.sampling)] if everyday else []),
    ]


def _measure(
    plan: Plan,
    cast: Cast,
    whom: str,
    pair: Candidate,
    sets: Sequence[AnySet],
    search_seed: int | None = None,
) -> Measurement:
    scores = Measurement()
    with progress.bar(f"Evaluate {whom}", sum(len(s.items) for s in sets)) as advance:
        benchmark: Any  # mypy cannot tell that each kind of set gets its own items back
        for benchmark in sets:
            # Whether a reply is stock depends on all the others.
            size = (
                len(benchmark.items) if isinstance(benchmark, VoiceSet) else stride(cast.shard_size)
            )
            for items in shards(benchmark.items, size):
                scores.add(_part(plan, cast, pair, replace(benchmark, items=items)))
                advance(len(items))
    if search_seed is not None and plan.config.evaluation.search:
        scores.add(_search_afresh(plan, cast, whom, pair, search_seed))
    release()  # or the next pair would load beside this one
    scores.metrics += summarise(scores.outcomes)
    return scores


def _search_afresh(plan: Plan, cast: Cast, whom: str, pair: Candidate, seed: int) -> Measurement:
    """It starts from nothing, and what it finds is never trained on."""
    search, rng = open_search(plan, cast, pair.policy, None, Memory()), random.Random(seed)
    total = plan.config.evaluation.search * len(plan.rules)
    for wave in search.waves(f"Search {whom}", total, plan.config.gate.max_unjudged):
        search.wave(len(wave), rng)
    return measure_search(search.findings)


def _panel(plan: Plan, cast: Cast, part: PromptSet | VoiceSet) -> Panel:
    return cast.panel([r.model_copy(update={"judge": part.judge or r.judge}) for r in plan.rules])


def _part(plan: Plan, cast: Cast, pair: Candidate, part: AnySet) -> Measurement:
    match part:
        case PromptSet():
            examiner = Examiner(cast.policy(pair.policy), _panel(plan, cast, part), part.decoding)
            return answer_prompts(part.name, part.items, examiner, by_refusal=part.by_refusal)
        case VoiceSet():
            panel = _panel(plan, cast, part) if part.is_judged else None
            policy = cast.policy(pair.policy)
            return measure_voice(part.items, policy, part.decoding, part.name, panel)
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
