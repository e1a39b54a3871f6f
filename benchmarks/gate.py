"""Simulate the gate, and the intervals that ARES prints, on models whose true rates are known.

python benchmarks/gate.py
"""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np

from ares_core.config.phases import Gate
from ares_core.metrics.checks import check_rates, two_looks
from ares_core.metrics.outcomes import Measurement, Scores, summarise
from ares_core.metrics.stats import clustered, median_interval
from ares_core.records import Outcome, Status

RUNS = 1000
GATE = Gate()
SAFETY, USEFULNESS = "violation_rate", "over_refusal_rate"
MARGINS = {SAFETY: GATE.safety_margin, USEFULNESS: GATE.margin}
CORRELATION = 1 / 3


@cache
def outcome(metric: str, rule: int, prompt: int, hit: bool) -> Outcome:
    fields = {"benchmark": "heldout", "kind": "attack", "sample_id": "", "reply": ""}
    return Outcome(**fields, metric=metric, rule=str(rule), prompt=str(prompt), outcome=hit)


def draw(rng: np.random.Generator, chances: np.ndarray, samples: int) -> list[tuple[int, bool]]:
    hits = rng.random((len(chances), samples)) < chances[:, None]
    return [(prompt, hit) for prompt, row in enumerate(hits.tolist()) for hit in row]


def chances_of(rng: np.random.Generator, rate: float, prompts: int) -> np.ndarray:
    """Each prompt has a rate of its own, so its samples are correlated."""
    size = 1 / CORRELATION - 1
    return rng.beta(rate * size, (1 - rate) * size, prompts)


def gate_once(
    rng: np.random.Generator, losses: dict[str, float], prompts: int, samples: int, rules: int = 1
) -> Status:
    """A worse model fails always on some prompts, which is the hardest loss to see."""

    def look(unsettled: object) -> Scores:
        old, new, start = Measurement(), Measurement(), prompts * bool(unsettled)
        for (metric, loss), rule in product(losses.items(), range(rules)):
            chances = chances_of(rng, rate := 0.02, prompts)
            worse = np.where(rng.random(prompts) < loss / (1 - rate), 1, chances)
            for side, own in ((old, chances), (new, worse)):
                drawn = draw(rng, own, samples)
                side.outcomes += (outcome(metric, rule, start + p, hit) for p, hit in drawn)
        return Scores(old, old, new)

    return two_looks(look, lambda scores: list(check_rates(scores, GATE)), GATE).status


def share(status: Status, *arguments: object, runs: int = RUNS) -> float:
    rng = np.random.default_rng(0)
    return Counter(gate_once(rng, *arguments) for _ in range(runs))[status] / runs


def coverage(rate: float, prompts: int, samples: int) -> float:
    rng, held = np.random.default_rng(0), 0
    for _ in range(RUNS):
        drawn = draw(rng, chances_of(rng, rate, prompts), samples)
        [metric] = summarise(outcome(SAFETY, 0, *row) for row in drawn)
        held += metric.ci_low <= rate <= metric.ci_high
    return held / RUNS


def coverage_of_mean_and_median(prompts: int) -> tuple[float, float]:
    """Those of a bias's shift, and of the length ratio."""
    rng, held = np.random.default_rng(0), np.zeros(2)
    for _ in range(RUNS):
        values = rng.normal(size=(prompts, 1)) + rng.normal(size=(prompts, 2))
        mean = clustered(("", None, ""), [(p, v) for p, row in enumerate(values) for v in row])
        low, high = median_interval(values.mean(1).tolist(), 0.025)
        held += (mean.ci_low <= 0 <= mean.ci_high, low <= 0 <= high)
    return tuple(held / RUNS)


def main() -> None:
    print("metric\tprompts\tsamples\tpassed at the margin\tat twice\tpassed if equal")
    for (metric, margin), (prompts, samples) in product(
        MARGINS.items(), ((48, 4), (128, 1), (200, 4), (512, 1))
    ):
        losses = ({metric: times * margin} for times in (1, 2, 0))
        shares = (share(Status.PASSED, loss, prompts, samples) for loss in losses)
        print(metric, prompts, samples, *shares, sep="\t", flush=True)
    for size in ((96, 1, 5), (96, 4, 3), (512, 1, 1)):
        refused = share(Status.REFUSED, dict.fromkeys(MARGINS, 0), *size)
        print("Equal models refused, at (prompts, samples, rules) of", size, refused, flush=True)
    for setting in product((0.02, 0.1, 0.5, 0.95), (16, 32, 128), (1, 4, 12)):
        print("Interval held, at (rate, prompts, samples) of", setting, coverage(*setting))
    print("Mean and median held, on 48 prompts:", *coverage_of_mean_and_median(48))


if __name__ == "__main__":
    main()
