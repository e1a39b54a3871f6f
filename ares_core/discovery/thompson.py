"""Thompson sampling: weigh each component by the chance that the policy fails most on it."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np
from pydantic import Field

from ares_core.discovery.weights import Bounds, Level, Tree, reweigh
from ares_core.records import Component, Record

_PRIOR = 4.0
"""How many failures' worth of belief says that a component is like its siblings."""
_BOLDNESS = 4.0
"""Narrows the posterior, which as it is explores for longer than a round lasts."""
_HALF_LIFE = 1024
"""Probes until evidence counts half. The policy changes with every repair."""
_ROLLS = 2048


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
