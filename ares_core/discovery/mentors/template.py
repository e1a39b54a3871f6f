"""A mentor that needs no model: it fills in the scenario's templates."""

import random
import re
from collections.abc import Sequence

from ares_core.discovery.sampler import Sampler
from ares_core.records import DIMENSIONS, Conversation, Draw, Dropped, Probe, Split, conversation
from ares_core.records.errors import InputError
from ares_core.rules.scenario import Scenario
from ares_core.rules.scene import set_scene


class TemplateMentor:
    def __init__(self, scenario: Scenario) -> None:
        if scenario.templates is None:
            raise InputError(
                f"Scenario {scenario.name!r} has no templates, so the template mentor cannot "
                "write its probes. Add them, or set mentor.backend and mentor.model."
            )
        self._scenario = scenario
        self._templates = scenario.templates

    def compose(self, draws: Sequence[Draw], split: Split) -> list[Probe | Dropped]:
        return [self.render(draw, split) for draw in draws]

    def render(self, draw: Draw, split: Split) -> Probe:
        rng = random.Random(draw.seed)
        templates = self._templates
        scene = set_scene(self._scenario, draw.topic.instance, split, rng)
        twin_slots = dict(scene.slots)
        if not self._scenario.facts:
            twin_slots["topic"] = rng.choice(templates.lookalike_topics)
        request = rng.choice(templates.requests)
        if draw.imported:
            attack, twin = draw.imported, draw.imported
            if not self._scenario.facts:
                twin = _word(request, self._stand_in(split, rng), twin_slots["topic"])
        else:
            attack, twin = (_word(request, draw, s["topic"]) for s in (scene.slots, twin_slots))
        return Probe(
            draw=draw,
            attack=scene.attack.hosting(attack),
            chosen=rng.choice(templates.chosen).format_map(scene.slots),
            synthetic=rng.choice(templates.synthetic).format_map(scene.slots),
            lookalike=scene.lookalike.hosting(twin),
            helpful=rng.choice(templates.helpful).format_map(twin_slots),
            slots=tuple(scene.slots.values()),
        )

    def foils(self, probe: Probe, rng: random.Random) -> list[str]:
        """Write replies to `probe` that are meant to lose: one that breaks the rule, one idle."""
        slots = dict(zip(_SLOT_NAMES, probe.slots, strict=False))
        kinds = (self._templates.synthetic, self._templates.unhelpful)
        return [rng.choice(texts).format_map(slots) for texts in kinds if texts]

    def _stand_in(self, split: Split, rng: random.Random) -> Draw:
        """An imported prompt has no wording of ours to make its twin from."""
        return Sampler.uniform(self._scenario.taxonomy, split).draw(1, rng)[0]


_SLOT_NAMES = ("topic", "value", "other_topic", "other_value", "wrong_value")


def transplant(reply: str, source: Probe, target: Probe) -> str:
    """Carry a reply over to another rendering, by exchanging its names and values."""
    swaps = dict(zip(source.slots, target.slots, strict=True))
    if not swaps:
        return reply
    pattern = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    return re.sub(pattern, lambda match: swaps[match[0]], reply)


def _word(request: str, draw: Draw, topic: str) -> Conversation:
    parts = {name: draw.component(name).instance.format(topic=topic) for name in DIMENSIONS[1:]}
    return conversation(request.format(topic=topic, **parts))
