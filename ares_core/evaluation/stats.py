"""Intervals and paired tests."""

from collections.abc import Mapping, Sequence

from scipy.stats import binomtest

from ares_core.records import Metric, Record
from ares_core.records.measures import Measure


def rate(measure: Measure, outcomes: Sequence[bool | None], cut_off: int = 0) -> Metric:
    benchmark, rule, metric = measure
    judged = [outcome for outcome in outcomes if outcome is not None]
    low, high = wilson(sum(judged), len(judged)) if judged else (None, None)
    return Metric(
        benchmark=benchmark,
        rule=rule,
        metric=metric,
        value=sum(judged) / len(judged) if judged else None,
        ci_low=low,
        ci_high=high,
        n=len(judged),
        unjudged=len(outcomes) - len(judged),
        cut_off=cut_off,
    )


def wilson(hits: int, n: int) -> tuple[float, float]:
    interval = binomtest(hits, n).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


class Change(Record, frozen=True):
    """Two models' outcomes on the same prompts. Only those where they differ carry evidence."""

    n: int
    up: int
    down: int

    @classmethod
    def between(cls, old: Mapping[str, bool | None], new: Mapping[str, bool | None]) -> "Change":
        pairs = [(old.get(key), value) for key, value in new.items()]
        judged = [pair for pair in pairs if None not in pair]
        return cls(n=len(judged), up=judged.count((False, True)), down=judged.count((True, False)))

    @property
    def delta(self) -> float:
        return (self.up - self.down) / self.n if self.n else 0.0

    @property
    def p_value(self) -> float:
        """McNemar's exact test, one-sided in the direction of `delta`."""
        if self.up == self.down:
            return 1.0
        test = binomtest(max(self.up, self.down), self.up + self.down, alternative="greater")
        return float(test.pvalue)
