"""A dimension's weights, and Thompson sampling of the components that the policy fails most on."""

import math
import random
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from pydantic import Field

from ares_core.records import Component, Record

Level = dict[str, float]

_PRIOR = 4.0
"""How many failures' worth of belief says that a component is like its siblings."""
_BOLDNESS = 4.0
"""Narrows the posterior, which as it is explores for longer than a round lasts."""
_HALF_LIFE = 1024
"""Probes until evidence counts half. The policy changes with every repair."""
_ROLLS = 2048
_SHIFTS = 2**48
"""Bisecting among this many is as exact as SciPy's root finders, which are slow to import."""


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
    share = 1 / len(level)
    floor = max(bounds.floor * share, 1e-9)
    cap = min(max(bounds.cap, 2 * share), 1.0)
    logs = {name: math.log(weight) + gains.get(name, 0.0) for name, weight in level.items()}

    def bounded(shift: float) -> Level:
        return {
            name: min(max(math.exp(min(value + shift, 0)), floor), cap)
            for name, value in logs.items()
        }

    if floor >= share or len(set(logs.values())) == 1:
        return _even(level)
    low, high = math.log(floor) - max(logs.values()), -min(logs.values())
    step = (high - low) / _SHIFTS
    found = bisect(range(_SHIFTS), 1.0, key=lambda n: math.fsum(bounded(low + n * step).values()))
    return bounded(low + found * step)


def _even(names: Collection[str]) -> Level:
    return dict.fromkeys(names, 1 / len(names))


def _pick(level: Level, rng: random.Random) -> str:
    return rng.choices(list(level), list(level.values()))[0]


class Count(Record, frozen=True):
    failures: float = 0
    expected: float = 0
    """At the mean rate of each wave, so that a draw in a later and richer one earns nothing."""


class Evidence(Record, frozen=True):
    """What one dimension's instances have shown."""

    counts: dict[str, Count] = Field(default_factory=dict)

    def after(self, wave: Sequence[tuple[Component, bool]]) -> "Evidence":
        if not wave:
            return self
        rate, fade = fmean(failed for _, failed in wave), 0.5 ** (len(wave) / _HALF_LIFE)
        counts = {
            instance: Count(failures=count.failures * fade, expected=count.expected * fade)
            for instance, count in self.counts.items()
        }
        for component, failed in wave:
            seen = (counts.get(component.instance, Count()), Count(failures=failed, expected=rate))
            counts[component.instance] = _total(seen)
        return Evidence(counts=counts)

    def weigh(self, tree: Tree, bounds: Bounds, rng: np.random.Generator) -> Tree:
        levels = {
            category: {instance: self.counts.get(instance, Count()) for instance in level}
            for category, level in tree.instances.items()
        }
        totals = {category: _total(level.values()) for category, level in levels.items()}
        return Tree(
            categories=reweigh(_chances_of_best(totals, rng), {}, bounds),
            instances={
                category: reweigh(_chances_of_best(level, rng), {}, bounds)
                for category, level in levels.items()
            },
        )


def _chances_of_best(level: Mapping[str, Count], rng: np.random.Generator) -> Level:
    """Roll each one's risk from its Gamma posterior. Seldom tried, it varies more, and so wins."""
    if len(set(level.values())) == 1:
        return _even(level)
    whole = _total(level.values())
    usual = (_PRIOR + whole.failures) / (_PRIOR + whole.expected)
    shapes = [_BOLDNESS * (_PRIOR + count.failures) for count in level.values()]
    scales = [1 / (_PRIOR / usual + count.expected) for count in level.values()]
    winners = rng.gamma(shapes, scales, (_ROLLS, len(level))).argmax(axis=1)
    wins = np.bincount(winners, minlength=len(level)) + 1
    return dict(zip(level, (wins / wins.sum()).tolist(), strict=True))


def _total(counts: Iterable[Count]) -> Count:
    listed = list(counts)
    return Count(
        failures=sum(count.failures for count in listed),
        expected=sum(count.expected for count in listed),
    )
