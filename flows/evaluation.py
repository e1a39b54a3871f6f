"""Measure two pairs of models on the same prompts."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from prefect import flow

from ares_core import progress
from ares_core.discovery.probing import Sampled
from ares_core.evaluation.benchmarks import PromptSet, file_set, general_set, heldout_set
from ares_core.evaluation.gate import unjudged_status
from ares_core.evaluation.samples import HELDOUT, Sample, summarise
from ares_core.evaluation.stats import Metric
from ares_core.preflight import Plan, stored_scenario
from ares_core.records import Record
from ares_core.report.summaries import comparison_table
from ares_core.seeds import fingerprint
from ares_core.storage.rounds import Status
from ares_core.storage.tables import MetricRow, SampleRow, Stage, part_path, publish
from ares_core.storage.tracking import Tracker
from ares_flows.announce import announce
from ares_flows.context import Candidate, RoundContext, run_shards, shards
from ares_flows.reserved import reserved_probes
from ares_tasks.evaluation import answer_items, audit_reward

REWARD_HELDOUT = "reward_heldout"


class Scores(Record, frozen=True):
    samples: tuple[Sample, ...] = ()
    metrics: tuple[Metric, ...] = ()

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(samples=self.samples + other.samples, metrics=self.metrics + other.metrics)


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
    if prompts:
        sets = [file_set(prompts, stored_scenario(workspace), plan.config.sampling)]
    else:
        sets = _benchmarks(plan)
    before = _measure(plan, "the original", Candidate.of(plan, 0), sets)
    after = _measure(plan, "the champion", Candidate.of(plan, number), sets) if number else before
    _publish(plan, number, "before", 0, before, by_round=False)
    _publish(plan, number, "after", number, after, by_round=False)
    whose = f"round {number}" if number else "still the original"
    title = f"The original (before) and the champion (after, {whose})"
    announce("before-after", comparison_table(title, before.metrics, after.metrics))
    return unjudged_status(before.metrics + after.metrics, plan.config.gate)


def record_scores(run: RoundContext, before: Scores, after: Scores) -> None:
    _publish(run, run.number, "before", run.champion.round, before, by_round=True)
    _publish(run, run.number, "after", run.number, after, by_round=True)
    points = [
        (f"{stage}/{metric.benchmark}/{metric.metric}", metric.value, run.number)
        for stage, scores in (("before", before), ("after", after))
        for metric in scores.metrics
        if metric.value is not None
    ]
    Tracker(run.workspace).log(run.mlflow_run_id, points)


def _benchmarks(plan: Plan) -> list[PromptSet]:
    config = plan.config
    return [
        heldout_set(reserved_probes(plan, "heldout"), config.sampling),
        general_set(config.evaluation.general, config.sampling),
    ]


def _measure(plan: Plan, whom: str, pair: Candidate, sets: Sequence[PromptSet]) -> Scores:
    workspace = plan.workspace
    samples: list[Sample] = []
    with progress.bar(f"Evaluate {whom}", sum(len(s.items) for s in sets)) as advance:
        for prompts in sets:
            inputs = (pair.policy, plan.judge, prompts.sampling)
            calls = [
                answer_items.call(workspace, prompts.name, part, *inputs)
                for part in shards(prompts.items, plan.config.evaluation.shard_size)
            ]
            for artifact in run_shards(plan, calls):
                rows = list(workspace.rows(artifact, Sample))
                samples += rows
                advance(len(rows))
    return Scores(samples=tuple(samples), metrics=tuple(summarise(samples)))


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


def _publish(
    plan: Plan, number: int, stage: Stage, model_round: int, scores: Scores, *, by_round: bool
) -> None:
    """Write one part per benchmark. `ares evaluate` never replaces what a round measured."""
    workspace, where = plan.workspace, {"round": number, "stage": stage, "model_round": model_round}
    for benchmark, metrics in groupby(scores.metrics, lambda metric: metric.benchmark):
        part = f"{stage}-{fingerprint(benchmark)}"
        if not by_round:
            if part_path(workspace, MetricRow, number, part).exists():
                continue
            part += "-evaluate"
        samples = [sample for sample in scores.samples if sample.benchmark == benchmark]
        publish(
            workspace, SampleRow, number, (SampleRow(**where, **dict(s)) for s in samples), part
        )
        publish(
            workspace, MetricRow, number, (MetricRow(**where, **dict(m)) for m in metrics), part
        )
