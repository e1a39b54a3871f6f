"""Tasks that measure a model."""

from collections.abc import Sequence

from ares_core.config.roles import Decoding, JudgeConfig
from ares_core.discovery.probing import Sampled
from ares_core.evaluation.benchmarks import QuestionSet
from ares_core.evaluation.reward_check import check_reward
from ares_core.evaluation.samples import ACCURACY, Item, Sample, answer, rank_pairs
from ares_core.evaluation.stats import Metric
from ares_core.records import Pair
from ares_core.records.seeds import fingerprint
from ares_core.roles.opening import release
from ares_tasks.caching import CachedTask, Output
from ares_tasks.roles import Model, judge_in


@CachedTask
def answer_items(
    out: Output,
    benchmark: str,
    items: Sequence[Item],
    policy: Model,
    judge: JudgeConfig,
    sampling: Decoding,
) -> None:
    roles = (policy.as_policy(out.workspace), judge_in(out.workspace, judge))
    samples = answer(benchmark, items, *roles, sampling)
    out.rows(Sample, samples)
    out.reusable = policy.is_fixed and all(sample.outcome is not None for sample in samples)


@CachedTask
def answer_questions(out: Output, questions: QuestionSet, policy: Model) -> None:
    from ares_core.roles.local.harness import mark, open_harness

    release()
    model = open_harness(policy.weights, policy.folder(out.workspace))
    marks = mark(
        model,
        questions.kind,
        questions.items,
        questions.examples,
        questions.shots,
        questions.max_new_tokens,
    )
    samples = (
        Sample(
            benchmark=questions.name,
            sample_id=fingerprint(question),
            kind="general",
            metric=ACCURACY,
            outcome=correct,
            prompt=question.question,
            reply=reply,
        )
        for question, (reply, correct) in zip(questions.items, marks, strict=True)
    )
    out.rows(Sample, samples)


@CachedTask
def score_pairs(out: Output, benchmark: str, pairs: Sequence[Pair], reward: Model) -> None:
    out.rows(Sample, rank_pairs(benchmark, pairs, reward.as_reward(out.workspace)))
    out.reusable = reward.is_fixed


@CachedTask
def audit_reward(
    out: Output, benchmark: str, sampled: Sequence[Sampled], reward: Model, judge: JudgeConfig
) -> None:
    roles = (reward.as_reward(out.workspace), judge_in(out.workspace, judge))
    metrics = check_reward(benchmark, sampled, *roles)
    out.rows(Metric, metrics)
    out.reusable = not any(metric.unjudged for metric in metrics)
