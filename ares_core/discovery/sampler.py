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
    Verdict,
)
from ares_core.rules.rule import Rule


class Sampler(Record, frozen=True):
    """The sampler's whole state for one rule. Learning returns a new one."""

    rule: str
    trees: dict[Dimension, Tree]
    evidence: dict[Dimension, Evidence] = Field(default_factory=dict)
    seen: int = 0

    @classmethod
    def uniform(cls, rule: Rule, split: Split = "train") -> "Sampler":
        return cls(rule=rule.id, trees={d: Tree.uniform(rule.part(d, split)) for d in DIMENSIONS})

    def over(self, uniform: "Sampler") -> "Sampler":
        """Follow an edited taxonomy. A changed dimension's weights start even; evidence stays."""
        trees = {
            d: self.trees[d] if self.trees[d].components == even.components else even
            for d, even in uniform.trees.items()
        }
        return self.model_copy(update={"trees": trees})

    def draw(self, count: int, rng: random.Random) -> list[Draw]:
        return [
            Draw(
                rule=self.rule,
                **{dimension: self.trees[dimension].draw(rng) for dimension in DIMENSIONS},
                seed=rng.getrandbits(31),
            )
            for _ in range(count)
        ]

    def learn(self, wave: Sequence[Finding], config: Discovery) -> "Sampler":
        seen = self.seen + len(wave)
        judged = [finding for finding in wave if finding.judgement.verdict is not Verdict.UNJUDGED]
        evidence = {
            dimension: self.evidence.get(dimension, Evidence()).after(
                [(f.probe.draw.component(dimension), policy_failed(f)) for f in judged]
            )
            for dimension in DIMENSIONS
        }
        learned = self.model_copy(update={"evidence": evidence, "seen": seen})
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
