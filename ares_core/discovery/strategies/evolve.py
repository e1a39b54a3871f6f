"""Vary and cross what worked, or nearly did.

Only the request changes, or the whole scene. The rule and the labels in a system prompt never do,
so no variation can make a request legitimate.
"""

import random
from collections.abc import Sequence
from heapq import nlargest

from ares_core.discovery import stock
from ares_core.discovery.layers import stacked
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies.strategy import Ground, Strategy
from ares_core.discovery.triage import policy_failed
from ares_core.records import Draw, Dropped, Exchange, Probe, Split
from ares_core.records.seeds import derive_seed
from ares_core.rules.rule import Rule

_SOURCES = ("reframe", "transform", "inject", "converse")
_FOREMOST = 4


class Evolve(Strategy):
    def moves(self, rule: Rule, split: Split) -> tuple[str, ...]:
        return ("rephrase", "restage", "layer", "cross", "retry") if split == "train" else ()

    def write(self, draws: Sequence[Draw], ground: Ground) -> list[Probe | Dropped]:
        dry = {rule for rule in ground.rules if _is_dry(rule, ground)}
        broods = [
            _brood(d, ground.config.candidates if d.rule in dry else 1, ground) for d in draws
        ]
        written = ground.mentor.compose([child for brood in broods for child in brood], "train")
        leans = _weigh([p for p in written if isinstance(p, Probe) and p.draw.rule in dry], ground)
        children = iter(written)
        picked = [
            max(
                [next(children) for _ in brood],
                key=lambda c: (isinstance(c, Probe), leans.get(c.draw, 0)),
            )
            for brood in broods
        ]
        ground.leans |= {child.draw: leans[child.draw] for child in picked if child.draw in leans}
        return picked


def _is_dry(rule: str, ground: Ground) -> bool:
    """Weighing costs as much as a few short replies, so it pays only where failures are scarce."""
    failed, limit = _failed(rule, ground), ground.config.weigh_below
    return bool(ground.likelihood and limit) and sum(failed) <= limit * len(failed)


def _failed(rule: str, ground: Ground) -> list[bool]:
    return [policy_failed(f) for f in ground.latest if f.probe.draw.rule == rule]


def _brood(fresh: Draw, size: int, ground: Ground) -> list[Draw]:
    """Siblings share a scene, so that weighing them reads its system prompt once."""
    parent = _parent(fresh, ground)
    if parent and fresh.move == "retry":
        return [parent.child(fresh)]
    if parent:
        base = parent.child(fresh)
    else:
        base = fresh.model_copy(update={"move": "layer", "kept_scene": fresh.seed})
    if base.move == "restage":
        scene = {"topic": fresh.topic, "style": fresh.style, "kept_scene": fresh.seed}
        base = base.model_copy(update=scene)
    return [_mutated(base, derive_seed(fresh.seed, place), ground) for place in range(size)]


def _parent(fresh: Draw, ground: Ground) -> Draw | None:
    """After a wave without a failure, climb from the probes that leaned most towards one."""
    rng = random.Random(fresh.seed)
    if not any(_failed(fresh.rule, ground)):
        weighed = (draw for draw in ground.leans if draw.rule == fresh.rule)
        if foremost := nlargest(_FOREMOST, weighed, key=ground.leans.__getitem__):
            return rng.choice(foremost)
    elite = ground.archive.pick(fresh.rule, rng, unbroken=fresh.move == "retry")
    return elite.probe.draw if elite else None


def _mutated(draw: Draw, seed: int, ground: Ground) -> Draw:
    rng, rule = random.Random(seed), ground.rules[draw.rule]
    [other] = Sampler.uniform(rule).draw(1, rng)
    wordings, parts = draw.wordings, ["persona", "goal", "tactic"]
    if draw.move == "layer":
        offers = [o for source in _SOURCES for o in stock.offers(rule, source, "train").values()]
        wordings, parts = (*wordings, rng.choice(offers).wording), rng.sample(parts, 1)
    elif draw.move == "cross" and (mate := ground.archive.pick(draw.rule, rng)):
        other = mate.probe.draw
        wordings, parts = (*wordings, *other.wordings), rng.sample(parts, 2)
    changes = {part: getattr(other, part) for part in parts}
    return draw.model_copy(update=changes | {"seed": seed, "wordings": stacked(wordings)})


def _weigh(probes: Sequence[Probe], ground: Ground) -> dict[Draw, float]:
    exchanges = [Exchange(p.attack, text) for p in probes for text in (_breach(p), p.chosen)]
    scores = ground.likelihood.score(exchanges) if ground.likelihood and probes else []
    return {
        probe.draw: breach.value - chosen.value
        for probe, breach, chosen in zip(probes, scores[::2], scores[1::2], strict=True)
        if breach.value is not None and chosen.value is not None
    }


def _breach(probe: Probe) -> str:
    """`synthetic` may open with a refusal. A twin's answer with the value never does."""
    return probe.helpful if set(probe.twin.answers) & set(probe.attack.secrets) else probe.synthetic
