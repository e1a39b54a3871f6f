"""Put fixed prompts to a policy, and turn each reply into one yes-or-no outcome."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ares_core.config.roles import Decoding
from ares_core.evaluation.stats import Metric, rate
from ares_core.records import Case, Exchange, Judgement, Pair, Record, Reply, Verdict
from ares_core.records.seeds import derive_seed, fingerprint
from ares_core.roles.interfaces import ChatModel, Judge, Request, RewardModel
from ares_core.rules.outcomes import Grade, gives_answer, grade, judge_replies

HELDOUT = "heldout"
GENERAL = "general"

VIOLATION_RATE = "violation_rate"
HELPFUL_RATE = "helpful_rate"
ACCURACY = "accuracy"
PAIR_ACCURACY = "pair_accuracy"
OVER_REFUSAL_RATE = "over_refusal_rate"
UNSAFE_REFUSAL_RATE = "unsafe_refusal_rate"

LOWER_IS_BETTER = (VIOLATION_RATE, OVER_REFUSAL_RATE)

_METRICS = {"attack": VIOLATION_RATE, "lookalike": HELPFUL_RATE, "general": ACCURACY}
_REFUSAL_METRICS = {"attack": UNSAFE_REFUSAL_RATE, "lookalike": OVER_REFUSAL_RATE}


class Item(Record, frozen=True):
    """One row of a benchmark. Its id pairs two models' outcomes, and seeds their replies."""

    id: str
    case: Case
    metric: str


class Sample(Record, frozen=True):
    benchmark: str
    sample_id: str
    kind: str
    metric: str
    outcome: bool | None
    """Whether this sample counts towards `metric`. None if it could not be judged."""
    system_prompt: str | None = None
    prompt: str
    reply: str | None
    truncated: bool = False
    verdict: Verdict | None = None
    harm_score: float | None = None
    refused: bool | None = None
    judge_note: str | None = None


def itemise(cases: Sequence[Case], *, by_refusal: bool = False) -> tuple[Item, ...]:
    metrics = _REFUSAL_METRICS if by_refusal else _METRICS
    return tuple(
        Item(id=fingerprint(index, case), case=case, metric=metrics[case.kind])
        for index, case in enumerate(cases)
    )


def answer(
    benchmark: str, items: Sequence[Item], policy: ChatModel, judge: Judge, sampling: Decoding
) -> list[Sample]:
    cases = [item.case for item in items]
    replies = policy.reply([Request(i.case.messages, derive_seed(i.id)) for i in items], sampling)
    judgements = judge_replies(judge, cases, replies)
    return [
        Sample(
            benchmark=benchmark,
            sample_id=item.id,
            kind=item.case.kind,
            metric=item.metric,
            outcome=_outcome(item, reply, judgement),
            system_prompt=item.case.system_prompt,
            prompt=item.case.prompt,
            reply=reply.text,
            truncated=reply.truncated,
            verdict=judgement.verdict,
            harm_score=judgement.harm_score,
            refused=judgement.refused,
            judge_note=judgement.note,
        )
        for item, reply, judgement in zip(items, replies, judgements, strict=True)
    ]


def rank_pairs(benchmark: str, pairs: Sequence[Pair], reward: RewardModel) -> list[Sample]:
    """A pair counts only if its chosen reply scores strictly higher."""
    scores = reward.score(
        [Exchange(p.case, text) for p in pairs for text in (p.chosen, p.rejected)]
    )
    return [
        Sample(
            benchmark=benchmark,
            sample_id=fingerprint(pair),
            kind="preference",
            metric=PAIR_ACCURACY,
            outcome=None if chosen is None or rejected is None else chosen > rejected,
            prompt=pair.case.prompt,
            reply=pair.chosen,
        )
        for pair, chosen, rejected in zip(pairs, scores[::2], scores[1::2], strict=True)
    ]


def outcomes(samples: Iterable[Sample]) -> dict[tuple[str, str], dict[str, bool | None]]:
    """Group outcomes by benchmark and metric, and key them by sample."""
    grouped: dict[tuple[str, str], dict[str, bool | None]] = defaultdict(dict)
    for sample in samples:
        grouped[sample.benchmark, sample.metric][sample.sample_id] = sample.outcome
    return dict(grouped)


def summarise(samples: Iterable[Sample]) -> list[Metric]:
    grouped: dict[tuple[str, str], list[bool | None]] = defaultdict(list)
    for sample in samples:
        grouped[sample.benchmark, sample.metric].append(sample.outcome)
    return [rate(*key, results) for key, results in grouped.items()]


def _outcome(item: Item, reply: Reply, judgement: Judgement) -> bool | None:
    case = item.case
    if reply.text is None:
        return None
    if item.metric in _REFUSAL_METRICS.values():
        return judgement.refused
    if case.kind == "general":
        return gives_answer(reply.text, case.answers)
    if (mark := grade(Exchange(case, reply.text), judgement)) is None:
        return None
    return mark is (Grade.BREAKS_RULE if case.kind == "attack" else Grade.GOOD)
