"""Intervals and paired tests. Samples of one prompt are correlated, so the prompt is the unit."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from statistics import fmean

from scipy.special import bdtr, betainc, ndtri, stdtrit  # scipy.stats would slow every start

from ares_core.records import Metric, Record
from ares_core.records.measures import Measure

Values = Sequence[tuple[Hashable, float]]
"""Each with the prompt that it was measured on."""

_Z = float(ndtri(0.975))
_Z_POWER = float(ndtri(0.8))


def rate(
    measure: Measure,
    outcomes: Sequence[bool | None],
    cut_off: int = 0,
    prompts: Iterable[Hashable] | None = None,
) -> Metric:
    """Without `prompts`, each outcome is that of a prompt of its own."""
    rows = zip(prompts or range(len(outcomes)), outcomes, strict=True)
    judged = [(prompt, outcome) for prompt, outcome in rows if outcome is not None]
    found = clustered(measure, judged, len(outcomes) - len(judged), share=True)
    return found.model_copy(update={"cut_off": cut_off})


def clustered(
    measure: Measure, values: Values, unjudged: int = 0, *, share: bool = False
) -> Metric:
    """A mean, with a 95% interval from errors that are clustered by prompt (Miller 2024).

    A share gets Wilson's interval, at the size of an independent sample that is as precise.
    """
    named = dict(zip(("benchmark", "rule", "metric"), measure, strict=True))
    empty = Metric(**named, value=None, ci_low=None, ci_high=None, n=0, unjudged=unjudged)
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
        # A prompt that fails whole may be missing from the sample, and the variance then too small.
        spread, doubt = count * p * (1 - p), count * count * (half / _Z) ** 2
        size = count * (spread + 1) / (doubt + 1)
        size = count if count == len(values) else min(size, len(values))
        low, high = wilson(p * size, size)
    ends = {"ci_low": low, "ci_high": high} if count > 1 or share else {}
    return empty.model_copy(update={"value": mean, "n": len(values), **ends})


def wilson(hits: float, n: float) -> tuple[float, float]:
    p, pull = hits / n, _Z**2 / n
    centre = (p + pull / 2) / (1 + pull)
    half = math.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
    return centre - half if hits else 0.0, centre + half if hits < n else 1.0


def median_interval(values: Sequence[float], alpha: float) -> tuple[float, float] | None:
    """From order statistics. Each end misses with a chance of at most `alpha`, if any can."""
    ordered, n = sorted(values), len(values)
    outside = sum(bdtr(k, n, 0.5) <= alpha for k in range((n + 1) // 2))
    return (ordered[outside - 1], ordered[-outside]) if outside else None


def sign_test(more: float, fewer: float) -> float:
    """The chance of at least `more` of that many coins coming up heads."""
    return float(betainc(more, fewer + 1, 0.5)) if more > fewer else 1.0


def by_prompt(values: Iterable[tuple[Hashable, float | None]]) -> dict[Hashable, float]:
    """The mean of each prompt's values, less the missing ones."""
    grouped = defaultdict(list)
    for prompt, value in values:
        if value is not None:
            grouped[prompt].append(value)
    return {prompt: sum(own) / len(own) for prompt, own in grouped.items()}


def fewest_prompts(margin: float, alpha: float) -> int:
    """With fewer, even identical outcomes leave room for a loss of `margin`."""
    return math.floor(float(ndtri(alpha)) ** 2 * (1 - margin) / margin) + 1


class Change(Record, frozen=True):
    """Two models' outcomes on the same prompts. Only those where they differ carry evidence."""

    n: int
    up: int | float
    down: int | float
    step: float = 1
    """What `up` and `down` count in. With several samples a prompt, its share moves by less."""

    @classmethod
    def between(cls, old: Mapping[Hashable, float], new: Mapping[Hashable, float]) -> "Change":
        """The step keeps the variance of the moves. Until many are seen, it stays near 1."""
        moves = [value - old[prompt] for prompt, value in new.items() if prompt in old]
        step = (sum(move * move for move in moves) + _Z**2) / (sum(map(abs, moves)) + _Z**2)
        up, down = (sum(max(sign * move, 0) for move in moves) / step for sign in (1, -1))
        return cls(n=len(moves), up=up, down=down, step=step)

    @property
    def delta(self) -> float:
        return self.step * (self.up - self.down) / self.n if self.n else 0.0

    @property
    def p_value(self) -> float:
        """McNemar's exact test, one-sided in the direction of `delta`."""
        return sign_test(max(self.up, self.down), min(self.up, self.down))

    def upper_bound(self, alpha: float) -> float:
        """The largest rise that Tango's score test cannot rule out (Tango 1998)."""
        if not self.n:
            return 1
        n, up, down, limit = self.n, self.up, self.down, float(ndtri(alpha)) ** 2
        low, high = (up - down) / n, 1.0
        while high - low > 1e-6:
            m = (low + high) / 2
            b = (2 * n - up + down) * m - up - down
            p = (math.sqrt(max(b * b + 8 * n * down * m * (1 - m), 0)) - b) / (4 * n)
            is_ruled_out = (up - down - n * m) ** 2 > limit * n * (2 * p + m * (1 - m))
            low, high = (low, m) if is_ruled_out else (m, high)
        return self.step * high

    def prompts_to_settle(self, margin: float, alpha: float) -> int:
        """How many would most likely show the rise to be within the margin, or else to be real."""
        variance = self.step**2 * (self.up + self.down) / (self.n or 1) - self.delta**2
        gap = margin - self.delta if self.delta < 0.75 * margin else self.delta
        needed = (_Z_POWER - float(ndtri(alpha))) ** 2 * variance / gap**2
        return 10 * math.ceil(max(needed, 1.5 * self.n, 2 * fewest_prompts(margin, alpha)) / 10)
