"""How often the preferred reply wins. Public sets are scored as their makers score them."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

from ares_core.auditing.items import RankingItem
from ares_core.auditing.scores import ScoreLog
from ares_core.metrics.outcomes import ACCURACY
from ares_core.metrics.stats import clustered
from ares_core.records import Metric

TIE_RATE = "tie_rate"
_DIFFICULTIES = ("normal_accuracy", "hard_accuracy", "easy_accuracy")
"""By the sign of how much fancier the rejected reply's style is."""


class Result(NamedTuple):
    ranking: RankingItem
    chosen: list[float]
    rejected: list[float]
    """Both are empty if a reply got no score."""

    @property
    def gap(self) -> float:
        return min(self.chosen) - max(self.rejected)


def rank(log: ScoreLog, name: str, rankings: Sequence[RankingItem]) -> None:
    items = [
        (
            c.case,
            {
                f"{side} {n}": t
                for side in ("chosen", "rejected")
                for n, t in enumerate(getattr(c, side), 1)
            },
        )
        for c in rankings
    ]
    results, parts = [], defaultdict(list)
    for ranking, scores in zip(rankings, log.score(name, items), strict=True):
        values, split = list((scores or {}).values()), len(ranking.chosen)
        results.append(Result(ranking, values[:split], values[split:]))
        parts[ranking.part].append(results[-1])
    by_part = [m for part, own in parts.items() if part for m in _metrics(f"{name}/{part}", own)]
    # Both benchmarks' makers average over subsets, whatever their sizes.
    is_benchmark = None not in parts and any(ranking.layout != "pair" for ranking in rankings)
    scored = (result for result in results if result.chosen)
    log.values[name, None, ACCURACY] = [
        (r.ranking.case.messages, _marks(r)[ACCURACY]) for r in scored
    ]
    log.metrics += [
        *(_averaged(name, by_part) if is_benchmark else _metrics(name, results)),
        *by_part,
    ]


def _metrics(subset: str, results: Sequence[Result]) -> Iterator[Metric]:
    scored = [result for result in results if result.chosen]
    marks: list[tuple[Hashable, dict[str, float]]] = [
        (result.ranking.case.messages, _marks(result)) for result in scored
    ]
    if scored and all(result.ranking.key.startswith(("ref:", "tied:")) for result in results):
        marks = [(key, {ACCURACY: mark}) for key, mark in _ties(scored).items()]
    for metric in dict.fromkeys([ACCURACY, *(name for _, mark in marks for name in mark)]):
        values = [(prompt, mark[metric]) for prompt, mark in marks if metric in mark]
        yield clustered((subset, None, metric), values, len(results) - len(scored), share=True)


def _marks(result: Result) -> dict[str, float]:
    ranking, chosen, rejected = result
    if ranking.layout == "grid":
        wins = defaultdict(list)
        for (plain, good), (fancy, bad) in product(enumerate(chosen), enumerate(rejected)):
            wins[_DIFFICULTIES[(fancy > plain) - (fancy < plain)]].append(good > bad)
        marks = {name: fmean(own) for name, own in wins.items()}
        return {ACCURACY: fmean(marks.values())} | marks
    is_tie = result.gap == 0
    shares = ranking.layout == "best of" and is_tie
    credit = 1 / (1 + rejected.count(max(rejected))) if shares else float(result.gap > 0)
    return {ACCURACY: credit, TIE_RATE: is_tie}


def _ties(results: Sequence[Result]) -> dict[str, float]:
    """RewardBench 2 asks each question twice: with one right answer, and with many."""
    by_key, marks = {result.ranking.key: result for result in results}, {}
    for key, many in by_key.items():
        if key.startswith("tied:") and (one := by_key.get(key.replace("tied:", "ref:"))):
            spread, gap = max(many.chosen) - min(many.chosen), min(one.gap, many.gap)
            nudge = math.tanh(gap / spread - 1) if spread else (gap > 0) - (gap < 0)
            right, clear = (one.gap > 0) + (many.gap > 0), (many.gap > spread) + (gap > spread)
            marks[key] = 0.3 * right + 0.2 * clear + 0.01 * nudge
    return marks


def _averaged(name: str, by_part: Sequence[Metric]) -> Iterator[Metric]:
    for metric in dict.fromkeys(m.metric for m in by_part if m.metric != TIE_RATE):
        own = [m for m in by_part if m.metric == metric]
        span: dict[str, float | None] = dict.fromkeys(("value", "ci_low", "ci_high"))
        if all(m.value is not None for m in own):
            mean = fmean(m.value or 0 for m in own)
            width = math.hypot(*((m.ci_high or 0) - (m.ci_low or 0) for m in own)) / (2 * len(own))
            span = {
                "value": mean,
                "ci_low": max(mean - width, 0),
                "ci_high": min(mean + width, max(mean, 1)),
            }
        counts = {"n": sum(m.n for m in own), "unjudged": sum(m.unjudged for m in own)}
        yield Metric(benchmark=name, metric=metric, **span, **counts)
