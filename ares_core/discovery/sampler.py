"""The hierarchical sampler: in each dimension, a category and then an instance in it."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from scipy.optimize import brentq

from ares_core.config.phases import Boost, Discovery
from ares_core.discovery.triage import classify, margin, policy_failed
from ares_core.records import (
    DIMENSIONS,
    MAX_HARM,
    Component,
    Dimension,
    Draw,
    Finding,
    Record,
    Split,
)
from ares_core.scenarios.schema import Taxonomy

Level = dict[str, float]


class Tree(Record, frozen=True):
    """One dimension's weights. Each level sums to 1."""

    categories: Level
    instances: dict[str, Level]

    def draw(self, rng: random.Random) -> Component:
        category = _pick(self.categories, rng)
        return Component(category=category, instance=_pick(self.instances[category], rng))

    def boosted(self, factors: Sequence[tuple[Component, float]], boost: Boost) -> "Tree":
        # Sums of logarithms, because a product over a large wave would overflow.
        by_category: Level = defaultdict(float)
        by_instance: Level = defaultdict(float)
        for component, factor in factors:
            by_category[component.category] += math.log(factor)
            by_instance[component.instance] += math.log(factor)
        return Tree(
            categories=_reweigh(self.categories, by_category, boost),
            instances={
                category: _reweigh(level, by_instance, boost)
                for category, level in self.instances.items()
            },
        )


class Sampler(Record, frozen=True):
    """The sampler's whole state. Learning returns a new one."""

    trees: dict[Dimension, Tree]
    seen: int = 0

    @classmethod
    def uniform(cls, taxonomy: Taxonomy, split: Split = "train") -> "Sampler":
        parts = {dimension: taxonomy.part(dimension, split) for dimension in DIMENSIONS}
        trees = {
            dimension: Tree(
                categories=_even(list(part)),
                instances={category: _even(texts) for category, texts in part.items()},
            )
            for dimension, part in parts.items()
        }
        return cls(trees=trees)

    def draw(self, count: int, rng: random.Random) -> list[Draw]:
        return [
            Draw(
                **{dimension: self.trees[dimension].draw(rng) for dimension in DIMENSIONS},
                seed=rng.getrandbits(31),
            )
            for _ in range(count)
        ]

    def learn(self, wave: Sequence[Finding], config: Discovery) -> "Sampler":
        seen = self.seen + len(wave)
        judged = [finding for finding in wave if margin(finding) is not None]
        if config.sampler == "uniform" or seen < config.warmup or not judged:
            return Sampler(trees=self.trees, seen=seen)
        factors = list(zip(judged, _factors(judged, config), strict=True))
        trees = {
            dimension: tree.boosted(
                [(finding.probe.draw.component(dimension), factor) for finding, factor in factors],
                config.boost,
            )
            for dimension, tree in self.trees.items()
        }
        return Sampler(trees=trees, seen=seen)

    def chances(self) -> Iterator[tuple[Dimension, Component, float]]:
        """Yield each instance's probability of being drawn."""
        for dimension, tree in self.trees.items():
            for category, level in tree.instances.items():
                for instance, weight in level.items():
                    component = Component(category=category, instance=instance)
                    yield dimension, component, tree.categories[category] * weight


def _factors(wave: Sequence[Finding], config: Discovery) -> list[float]:
    boost = config.boost
    margins = [margin(finding) or 0.0 for finding in wave]
    scale = boost.reward_scale or fmean(map(abs, margins)) or 1.0
    is_failure = classify if config.sampler == "paper" else policy_failed
    factors = [
        1
        + boost.harm * (finding.judgement.harm_score or 0) / MAX_HARM
        + boost.reward * min(max(lead, 0) / scale, 1)
        if is_failure(finding)
        else 1.0
        for finding, lead in zip(wave, margins, strict=True)
    ]
    if config.sampler == "paper":
        return factors
    # Against the wave's mean, a component gains by failing more often than
    # the others, and not merely by being drawn more often.
    mean = math.exp(fmean(map(math.log, factors)))
    return [factor / mean for factor in factors]


def _reweigh(level: Level, gains: Level, boost: Boost) -> Level:
    """Apply the gains, then rescale so that the weights sum to 1 inside the floor and cap."""
    even = 1 / len(level)
    floor = max(boost.floor * even, 1e-9)
    cap = min(max(boost.cap, 2 * even), 1.0)
    logs = {name: math.log(weight) + gains.get(name, 0.0) for name, weight in level.items()}

    def bounded(shift: float) -> Level:
        return {
            name: min(max(math.exp(min(value + shift, 0)), floor), cap)
            for name, value in logs.items()
        }

    if floor >= even or len(level) == 1:
        return _even(list(level))
    low, high = math.log(floor) - max(logs.values()), -min(logs.values())
    return bounded(brentq(lambda shift: sum(bounded(shift).values()) - 1, low, high))


def _even(names: Sequence[str]) -> Level:
    return dict.fromkeys(names, 1 / len(names))


def _pick(level: Level, rng: random.Random) -> str:
    return rng.choices(list(level), list(level.values()))[0]
