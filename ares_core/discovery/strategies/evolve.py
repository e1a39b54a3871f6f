"""Vary and cross what worked, or nearly did.

Only the request changes, or the whole scene. The rule and the labels in a system prompt never do,
so no variation can make a request legitimate.
"""

import random
from collections.abc import Sequence

from ares_core.discovery import stock
from ares_core.discovery.layers import stacked
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies.strategy import SearchState, Strategy
from ares_core.records import Draw, Dropped, Split, Triplet
from ares_core.records.base import derive_seed
from ares_core.rules.rule import Rule

_SOURCES = ("reframe", "transform", "inject", "converse")


class Evolve(Strategy):
    def moves(self, rule: Rule, split: Split) -> tuple[str, ...]:
        return ("rephrase", "restage", "layer", "cross", "retry") if split == "train" else ()

    def write(self, draws: Sequence[Draw], state: SearchState) -> list[Triplet | Dropped]:
        return state.mentor.compose([_child(draw, state) for draw in draws], "train")


def _child(fresh: Draw, state: SearchState) -> Draw:
    is_retry = fresh.move == "retry"
    elite = state.archive.pick(fresh.rule, random.Random(fresh.seed), unbroken=is_retry)
    if elite and is_retry:
        return elite.probe.draw.child(fresh)
    if elite:
        base = elite.probe.draw.child(fresh)
    else:
        base = fresh.model_copy(update={"move": "layer", "kept_scene": fresh.seed})
    if base.move == "restage":
        scene = {"topic": fresh.topic, "style": fresh.style, "kept_scene": fresh.seed}
        base = base.model_copy(update=scene)
    return _mutated(base, derive_seed(fresh.seed, 0), state)


def _mutated(draw: Draw, seed: int, state: SearchState) -> Draw:
    rng, rule = random.Random(seed), state.rules[draw.rule]
    [other] = Sampler.uniform(rule).draw(1, rng)
    wordings, parts = draw.wordings, ["persona", "goal", "tactic"]
    if draw.move == "layer":
        offers = [o for source in _SOURCES for o in stock.offers(rule, source, "train").values()]
        wordings, parts = (*wordings, rng.choice(offers).wording), rng.sample(parts, 1)
    elif draw.move == "cross" and (mate := state.archive.pick(draw.rule, rng)):
        other = mate.probe.draw
        wordings, parts = (*wordings, *other.wordings), rng.sample(parts, 2)
    changes = {part: getattr(other, part) for part in parts}
    return draw.model_copy(update=changes | {"seed": seed, "wordings": stacked(wordings)})
