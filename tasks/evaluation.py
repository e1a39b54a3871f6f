"""Tasks that measure a model."""

from collections.abc import Sequence

from ares_core.config.roles import JudgeConfig, Sampling
from ares_core.discovery.probing import Sampled
from ares_core.evaluation.reward_check import check_reward
from ares_core.evaluation.samples import Item, Sample, answer
from ares_core.evaluation.stats import Metric
from ares_tasks.caching import CachedTask, Output
from ares_tasks.roles import Model, judge_in


@CachedTask
def answer_items(
    out: Output,
    benchmark: str,
    items: Sequence[Item],
    policy: Model,
    judge: JudgeConfig,
    sampling: Sampling,
) -> None:
    roles = (policy.as_policy(out.workspace), judge_in(out.workspace, judge))
    samples = answer(benchmark, items, *roles, sampling)
    out.rows(Sample, samples)
    out.reusable = all(sample.outcome is not None for sample in samples)


@CachedTask
def audit_reward(
    out: Output, benchmark: str, sampled: Sequence[Sampled], reward: Model, judge: JudgeConfig
) -> None:
    roles = (reward.as_reward(out.workspace), judge_in(out.workspace, judge))
    metrics = check_reward(benchmark, sampled, *roles)
    out.rows(Metric, metrics)
    out.reusable = not any(metric.unjudged for metric in metrics)
