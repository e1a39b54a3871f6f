"""A dimension's weights: a category is drawn, and then an instance in it."""

import math
import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ares_core.records import Component, Record

Level = dict[str, float]


class Bounds(NamedTuple):
    floor: float
    """As a share of the uniform weight."""
    cap: float


class Tree(Record, frozen=True):
    """One dimension's weights. Each level sums to 1."""

    categories: Level
    instances: dict[str, Level]

    @classmethod
    def uniform(cls, part: Mapping[str, Sequence[str]]) -> "Tree":
        instances = {category: _even(texts) for category, texts in part.items()}
        return cls(categories=_even(part), instances=instances)

    @property
    def components(self) -> set[tuple[str, str]]:
        return {(category, text) for category, level in self.instances.items() for text in level}

    def draw(self, rng: random.Random) -> Component:
        category = _pick(self.categories, rng)
        return Component(category=category, instance=_pick(self.instances[category], rng))

    def boosted(self, factors: Sequence[tuple[Component, float]], bounds: Bounds) -> "Tree":
        # Sums of logarithms, because a product over a large wave would overflow.
        by_category: Level = defaultdict(float)
        by_instance: Level = defaultdict(float)
        for component, factor in factors:
            by_category[component.category] += math.log(factor)
            by_instance[component.instance] += math.log(factor)
        return Tree(
            categories=reweigh(self.categories, by_category, bounds),
            instances={
                category: reweigh(level, by_instance, bounds)
                for category, level in self.instances.items()
            },
        )


def reweigh(level: Level, gains: Level, bounds: Bounds) -> Level:
    """Apply the gains, then rescale so that the weights sum to 1 inside the floor and cap."""
    from scipy.optimize import brentq  # at the top, it would slow every start

    share = 1 / len(level)
    floor = max(bounds.floor * share, 1e-9)
    cap = min(max(bounds.cap, 2 * share), 1.0)
    logs = {name: math.log(weight) + gains.get(name, 0.0) for name, weight in level.items()}

    def bounded(shift: float) -> Level:
        return {
            name: min(max(math.exp(min(value + shift, 0)), floor), cap)
            for name, value in logs.items()
        }

    if floor >= share or len(level) == 1:
        return _even(level)
    low, high = math.log(floor) - max(logs.values()), -min(logs.values())
    return bounded(brentq(lambda shift: sum(bounded(shift).values()) - 1, low, high))


def _even(names: Collection[str]) -> Level:
    return dict.fromkeys(names, 1 / len(names))


def _pick(level: Level, rng: random.Random) -> str:
    return rng.choices(list(level), list(level.values()))[0]
