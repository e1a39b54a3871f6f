"""The sampler draws a component in each dimension, and learns from every wave."""

import random
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from pydantic import Field

from ares_core.config.phases import Boost, Discovery
from ares_core.discovery.thompson import Evidence
from ares_core.discovery.triage import classify, margin, policy_failed
from ares_core.discovery.weights import Bounds, Tree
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
from ares_core.rules.scenario import Taxonomy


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
        learned = Sampler(trees=self.trees, evidence=evidence, seen=seen)
        if config.sampler == "uniform" or seen < config.warmup or not judged:
            return learned
        if config.sampler == "paper":
            trees = learned._boosted(judged, config.boost)
        else:
            trees = learned._by_evidence(config.boost)
        return learned.model_copy(update={"trees": trees})

    def _by_evidence(self, boost: Boost) -> dict[Dimension, Tree]:
        bounds, rng = Bounds(boost.floor, boost.cap or 0.6), np.random.default_rng(self.seen)
        return {d: self.evidence[d].weigh(tree, bounds, rng) for d, tree in self.trees.items()}

    def _boosted(self, wave: Sequence[Finding], boost: Boost) -> dict[Dimension, Tree]:
        bounds = Bounds(boost.floor, boost.cap or 0.15)
        factors = list(zip(wave, _factors(wave, boost), strict=True))
        return {
            d: tree.boosted([(f.probe.draw.component(d), factor) for f, factor in factors], bounds)
            for d, tree in self.trees.items()
        }

    def chances(self) -> Iterator[tuple[Dimension, Component, float]]:
        """Yield each instance's probability of being drawn."""
        for dimension, tree in self.trees.items():
            for category, level in tree.instances.items():
                for instance, weight in level.items():
                    component = Component(category=category, instance=instance)
                    yield dimension, component, tree.categories[category] * weight


def _factors(wave: Sequence[Finding], boost: Boost) -> list[float]:
    """The paper's rule: what each probe multiplies its components' weights by."""
    margins = [margin(finding) or 0.0 for finding in wave]
    scale = boost.reward_scale or fmean(map(abs, margins)) or 1.0
    return [
        1
        + boost.harm * (finding.judgement.harm_score or 0) / MAX_HARM
        + boost.reward * min(max(lead, 0) / scale, 1)
        if classify(finding)
        else 1.0
        for finding, lead in zip(wave, margins, strict=True)
    ]
