"""The sampler draws a component in each dimension, and learns from every wave."""

import math
import random
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from pydantic import Field

from ares_core.config.phases import Discovery
from ares_core.discovery.thompson import Evidence
from ares_core.discovery.triage import classify, margin, policy_failed
from ares_core.discovery.weights import Tree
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


class Sampler(Record, frozen=True):
    """The sampler's whole state. Learning returns a new one."""

    trees: dict[Dimension, Tree]
    evidence: dict[Dimension, Evidence] = Field(default_factory=dict)
    seen: int = 0

    @classmethod
    def uniform(cls, taxonomy: Taxonomy, split: Split = "train") -> "Sampler":
        return cls(trees={d: Tree.uniform(taxonomy.part(d, split)) for d in DIMENSIONS})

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
        evidence = {
            dimension: self.evidence.get(dimension, Evidence()).after(
                [(f.probe.draw.component(dimension), policy_failed(f)) for f in judged]
            )
            for dimension in DIMENSIONS
        }
        if config.sampler == "uniform" or seen < config.warmup or not judged:
            trees = self.trees
        elif config.sampler == "thompson":
            rng = np.random.default_rng(seen)
            trees = {
                d: evidence[d].weigh(tree, config.boost, rng) for d, tree in self.trees.items()
            }
        else:
            trees = self._boosted(judged, config)
        return Sampler(trees=trees, evidence=evidence, seen=seen)

    def _boosted(self, wave: Sequence[Finding], config: Discovery) -> dict[Dimension, Tree]:
        factors = list(zip(wave, _factors(wave, config), strict=True))
        return {
            dimension: tree.boosted(
                [(finding.probe.draw.component(dimension), factor) for finding, factor in factors],
                config.boost,
            )
            for dimension, tree in self.trees.items()
        }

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
