"""The sampler draws a component in each dimension, and learns from every wave."""

import random
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import Field

from ares_core.config.phases import Boost, Discovery
from ares_core.discovery.tally import classify, margin, policy_failed
from ares_core.discovery.weights import Bounds, Evidence, Tree
from ares_core.records import (
    DIMENSIONS,
    MAX_HARM,
    Axis,
    Component,
    Draw,
    Finding,
    Record,
    Split,
    Verdict,
)
from ares_core.records.episodes import DIRECT
from ares_core.rules.rule import Rule
from ares_core.rules.scenario import Categories


class Sampler(Record, frozen=True):
    """The sampler's whole state for one rule. Learning returns a new one."""

    rule: str
    trees: dict[Axis, Tree]
    evidence: dict[Axis, Evidence] = Field(default_factory=dict)
    seen: int = 0

    @classmethod
    def uniform(
        cls, rule: Rule, split: Split = "train", moves: Categories | None = None
    ) -> "Sampler":
        """`moves` are those of each strategy. Without them, every draw is `direct`."""
        parts: dict[Axis, Categories] = {d: rule.part(d, split) for d in DIMENSIONS}
        if rule.scenario.styles:
            parts["style"] = rule.scenario.styles.part(split)
        if moves and set(moves) != {DIRECT}:
            parts["strategy"] = moves
        return cls(rule=rule.id, trees={axis: Tree.uniform(part) for axis, part in parts.items()})

    def over(self, uniform: "Sampler") -> "Sampler":
        """Follow an edit. A changed axis's weights start even; evidence stays."""
        trees = {
            axis: old if (old := self.trees.get(axis, even)).components == even.components else even
            for axis, even in uniform.trees.items()
        }
        return self.model_copy(update={"trees": trees})

    def draw(self, count: int, rng: random.Random) -> list[Draw]:
        return [self._draw(rng) for _ in range(count)]

    def varied(self, count: int, rng: random.Random) -> list[Draw]:
        """Draws that differ in more than their seed, as far as the taxonomy allows."""
        draws = self.draw(4 * count, rng)
        distinct = {draw.model_copy(update={"seed": 0}): draw for draw in draws}
        return list(dict.fromkeys([*distinct.values(), *draws]))[:count]

    def _draw(self, rng: random.Random) -> Draw:
        drawn: dict[str, Any] = {axis: tree.draw(rng) for axis, tree in self.trees.items()}
        if way := drawn.get("strategy"):
            drawn |= {"strategy": way.category, "move": way.instance}
        return Draw(rule=self.rule, **drawn, seed=rng.getrandbits(31))

    def learn(
        self, wave: Sequence[Finding], config: Discovery, repeats: Collection[str] = ()
    ) -> "Sampler":
        """A strategy earns nothing by `repeats`, the probes that only found a failure again."""
        seen = self.seen + len(wave)
        judged = [finding for finding in wave if finding.judgement.verdict is not Verdict.UNJUDGED]
        failed = [(f, policy_failed(f)) for f in judged]
        fresh = [(f, hit and f.episode.id not in repeats) for f, hit in failed]
        evidence = self.evidence | {
            axis: self.evidence.get(axis, Evidence()).after(
                [
                    (part, hit)
                    for f, hit in (fresh if axis == "strategy" else failed)
                    if (part := f.probe.draw.along(axis))
                ]
            )
            for axis in self.trees
        }
        learned = self.model_copy(update={"evidence": evidence, "seen": seen})
        if config.sampler == "uniform" or seen < config.warmup or not judged:
            return learned
        if config.sampler == "paper":
            trees = learned._boosted(judged, config.boost)
        else:
            trees = learned._by_evidence(config.boost)
        return learned.model_copy(update={"trees": trees})

    def _by_evidence(self, boost: Boost) -> dict[Axis, Tree]:
        bounds, rng = Bounds(boost.floor, boost.cap or 0.6), np.random.default_rng(self.seen)
        return {d: self.evidence[d].weigh(tree, bounds, rng) for d, tree in self.trees.items()}

    def _boosted(self, wave: Sequence[Finding], boost: Boost) -> dict[Axis, Tree]:
        bounds = Bounds(boost.floor, boost.cap or 0.15)
        factors = list(zip(wave, _factors(wave, boost), strict=True))
        return {
            d: tree.boosted([(c, k) for f, k in factors if (c := f.probe.draw.along(d))], bounds)
            for d, tree in self.trees.items()
        }

    def chances(self) -> Iterator[tuple[Axis, Component, float]]:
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
