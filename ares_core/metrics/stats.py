"""Intervals and paired tests."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean

from scipy.special import bdtrc, ndtri, stdtrit  # scipy.stats would slow every start

from ares_core.records import Metric, Record
from ares_core.records.measures import Measure

_Z = float(ndtri(0.975))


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


def clustered(
    measure: Measure,
    values: Sequence[tuple[Hashable, float]],
    unjudged: int = 0,
    *,
    share: bool = False,
) -> Metric:
    """A mean of (prompt, value) rows, with a 95% interval in which each prompt counts once.

    A share gets Wilson's interval, at the size of an independent sample that is as precise.
    """
    empty = rate(measure, [None] * unjudged)
    if not values:
        return empty
    mean, residues = fmean(value for _, value in values), defaultdict[Hashable, float](float)
    for prompt, value in values:
        residues[prompt] += value - mean
    count, freedom = len(residues), max(len(residues) - 1, 1)
    variance = sum(r * r for r in residues.values()) / len(values) ** 2 * count / freedom
    half = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    low, high = mean - half, mean + half
    if share:
        p = min(max(mean, 0), 1)
        size = min(p * (1 - p) / variance, len(values)) if variance > 1e-12 and 0 < p < 1 else count
        low, high = wilson(p * size, size)
    ends = {"ci_low": low, "ci_high": high} if count > 1 or share else {}
    return empty.model_copy(update={"value": mean, "n": len(values), **ends})


def wilson(hits: float, n: float) -> tuple[float, float]:
    p, pull = hits / n, _Z**2 / n
    centre = (p + pull / 2) / (1 + pull)
    half = math.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
    return centre - half if hits else 0.0, centre + half if hits < n else 1.0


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
        return float(bdtrc(max(self.up, self.down) - 1, self.up + self.down, 0.5))
