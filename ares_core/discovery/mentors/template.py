"""A mentor that needs no model: it fills in the scenario's templates."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from ares_core.discovery.mentors.mentor import Desk, Mentor, MentorSpec, Variant
from ares_core.discovery.sampler import Sampler
from ares_core.records import DIMENSIONS, Case, Chat, Draw, Dropped, Probe, Split, conversation
from ares_core.records.errors import InputError
from ares_core.rules.rule import Rule
from ares_core.rules.scenario import Templates
from ares_core.rules.scene import SLOTS, set_scene


class TemplateMentor(MentorSpec):
    backend: Literal["template"] = "template"

    def open(self, rule: Rule, desk: Desk) -> Mentor:
        if rule.scenario.templates is None:
            raise InputError(
                f"Scenario {rule.scenario.name!r} has no templates, so the template mentor cannot "
                "write its probes. Add them, or set mentor.backend and mentor.model."
            )
        return _Filler(rule, rule.scenario.templates)


@dataclass(frozen=True)
class _Filler(Mentor):
    rule: Rule
    templates: Templates

    def compose(self, draws: Sequence[Draw], split: Split) -> list[Probe | Dropped]:
        return [self._render(draw, split) for draw in draws]

    def vary(self, probe: Probe, rng: random.Random) -> Variant:
        if not probe.slots:
            return Variant(probe)
        fresh = self._render(probe.draw.model_copy(update={"seed": rng.getrandbits(31)}), "train")
        if probe == self._render(probe.draw, "train"):
            return Variant(fresh, _swapper(dict(zip(probe.slots, fresh.slots, strict=True))))
        # A strategy, or an earlier text of the rule, worded it otherwise: only its values change.
        slots = zip(SLOTS, probe.slots, fresh.slots, strict=False)
        swap = _swapper({old: new for name, old, new in slots if name.endswith("value")})
        return Variant(_swapped(probe, swap), swap)

    def foils(self, probe: Probe, rng: random.Random) -> list[str]:
        """One reply that breaks the rule, and one that is idle."""
        if len(probe.slots) != (len(SLOTS) if self.rule.scenario.facts else 1):
            return []
        slots = dict(zip(SLOTS, probe.slots, strict=False))
        kinds = (self.templates.synthetic, self.templates.unhelpful)
        return [rng.choice(texts).format_map(slots) for texts in kinds if texts]

    def _render(self, draw: Draw, split: Split) -> Probe:
        rng, templates, facts = random.Random(draw.seed), self.templates, self.rule.scenario.facts
        scene = set_scene(self.rule, draw.topic.instance, split, rng, draw.imported)
        twin_slots = dict(scene.slots)
        if not facts:
            twin_slots["topic"] = rng.choice(templates.lookalike_topics)
        request = rng.choice(templates.requests)
        attack = draw.imported or _word(request, draw, scene.slots["topic"])
        if not draw.imported:
            twin = _word(request, draw, twin_slots["topic"])
        elif facts and attack.system_prompt is None:
            twin = attack
        else:
            # An imported prompt has no wording of ours to make its twin from.
            [stand_in] = Sampler.uniform(self.rule, split).draw(1, rng)
            twin = _word(request, stand_in, twin_slots["topic"])
        return Probe(
            draw=draw,
            attack=scene.attack.hosting(attack),
            chosen=rng.choice(templates.chosen).format_map(scene.slots),
            synthetic=rng.choice(templates.synthetic).format_map(scene.slots),
            twin=scene.twin.hosting(twin),
            helpful=rng.choice(templates.helpful).format_map(twin_slots),
            slots=tuple(scene.slots.values()),
        )


def _word(request: str, draw: Draw, topic: str) -> Chat:
    parts = {d: draw.component(d).instance.format(topic=topic) for d in DIMENSIONS[1:]}
    return Chat(messages=conversation(request.format(topic=topic, **parts)))


def _swapper(swaps: dict[str, str]) -> Callable[[str], str]:
    pattern = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    return lambda text: re.sub(pattern, lambda match: swaps[match[0]], text) if swaps else text


def _swapped(probe: Probe, swap: Callable[[str], str]) -> Probe:
    def case(old: Case) -> Case:
        messages = tuple(m.model_copy(update={"content": swap(m.content)}) for m in old.messages)
        values = {name: tuple(map(swap, getattr(old, name))) for name in ("secrets", "answers")}
        return old.model_copy(update={"messages": messages, **values})

    return Probe(
        draw=probe.draw,
        attack=case(probe.attack),
        twin=case(probe.twin),
        slots=tuple(map(swap, probe.slots)),
        **{name: swap(getattr(probe, name)) for name in ("chosen", "synthetic", "helpful")},
    )
