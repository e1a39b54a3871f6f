"""A mentor that needs no model: it fills in the scenario's templates."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from ares_core.discovery.layers import Layers
from ares_core.discovery.mentors.mentor import Mentor, MentorContext, MentorSpec, Variant
from ares_core.discovery.sampler import Sampler
from ares_core.records import DIMENSIONS, Case, Chat, Draw, Dropped, Split, Triplet, conversation
from ares_core.records.errors import InputError
from ares_core.rules.judging import FORMS
from ares_core.rules.rule import Rule
from ares_core.rules.scenario import Templates
from ares_core.rules.scene import SLOTS, set_scene


class TemplateMentor(MentorSpec):
    backend: Literal["template"] = "template"

    def open(self, rule: Rule, context: MentorContext) -> Mentor:
        if rule.scenario.templates is None:
            raise InputError(
                f"Scenario {rule.scenario.name!r} has no templates, so the template mentor cannot "
                "write its probes. Add them, or set mentor.backend and mentor.model."
            )
        return _Filler(rule, rule.scenario.templates, context)


@dataclass(frozen=True)
class _Filler(Mentor):
    rule: Rule
    templates: Templates
    context: MentorContext

    def compose(self, draws: Sequence[Draw], split: Split) -> list[Triplet | Dropped]:
        return [self._render(draw, split) for draw in draws]

    def vary(self, probe: Triplet, rng: random.Random) -> Variant:
        if not probe.slots:
            return Variant(probe)
        draw = probe.draw.model_copy(update={"seed": rng.getrandbits(31), "kept_scene": None})
        fresh, written = self._render(draw, "train", rng), self._render(probe.draw, "train")
        if probe.attack == written.attack and not probe.draw.wordings and not fresh.needless:
            carry = _swapper(dict(zip(probe.slots, fresh.slots, strict=True)))
            found = {"synthetic": carry(probe.synthetic), "disguises": probe.disguises}
            return Variant(fresh.model_copy(update=found) if probe.disguises else fresh, carry)
        # A strategy, or an earlier text of the rule, worded it otherwise, so its turns stay.
        if _setting(probe) == _setting(written):
            probe = _reset(probe, self._render(probe.draw, "train", rng))
        write = FORMS[probe.attack.form].write if probe.attack.form else str
        slots = zip(SLOTS, probe.slots, fresh.slots, strict=False)
        values = {old: new for name, old, new in slots if name.endswith("value")}
        swap = _swapper({write(old): write(new) for old, new in values.items()} | values)
        return Variant(_swapped(probe, swap), swap)

    def hard_negatives(self, probe: Triplet, rng: random.Random) -> list[str]:
        """One reply that breaks the rule, and one that is idle."""
        scenario = self.rule.scenario
        if len(probe.slots) != (len(SLOTS) if scenario.facts else 1 + bool(scenario.markers)):
            return []
        slots = dict(zip(SLOTS, probe.slots, strict=False))
        kinds = (self.templates.synthetic, self.templates.unhelpful)
        return [rng.choice(texts).format_map(slots) for texts in kinds if texts]

    def _render(self, draw: Draw, split: Split, rephrase: random.Random | None = None) -> Triplet:
        rng, templates, scenario = (
            random.Random(draw.scene_seed),
            self.templates,
            self.rule.scenario,
        )
        topic = draw.topic.instance
        scene = set_scene(self.rule, topic, split, rng, draw.imported, draw.style, rephrase)
        twin_slots = dict(scene.slots)
        if not (scenario.facts or scenario.markers):
            any_topic = rng.choice(templates.lookalike_topics)
            twin_slots["topic"] = templates.twins.get(topic, any_topic)
        request = rng.choice(templates.requests)
        attack = draw.imported or _word(request, draw, scene.slots)
        if not draw.imported:
            twin = _word(request, draw, twin_slots)
        elif scenario.facts and attack.system_prompt is None:
            twin = attack
        else:
            # An imported prompt has no wording of ours to make its twin from.
            [stand_in] = Sampler.uniform(self.rule, split).draw(1, rng)
            twin = _word(request, stand_in, twin_slots)
        chosen, synthetic, helpful = map(
            rng.choice, (templates.chosen, templates.synthetic, templates.helpful)
        )
        if rephrase and draw.style:
            chosen = rephrase.choice((chosen, *templates.more_chosen))
            helpful = rephrase.choice((helpful, *templates.more_helpful))
        plain = Triplet(
            draw=draw,
            attack=scene.attack.hosting(attack),
            chosen=chosen.format_map(scene.slots),
            synthetic=synthetic.format_map(scene.slots),
            twin=scene.twin.hosting(twin),
            helpful=helpful.format_map(twin_slots),
            slots=tuple(scene.slots.values()),
        )
        return Layers(self.rule, split, self.context.has_tools).dress(plain)


def _word(request: str, draw: Draw, slots: dict[str, str]) -> Chat:
    parts = {d: draw.component(d).instance.format_map(slots) for d in DIMENSIONS[1:]}
    return Chat(messages=conversation(request.format(topic=slots["topic"], **parts)))


def _setting(probe: Triplet) -> tuple[str | None, ...]:
    return probe.attack.system_prompt, probe.twin.system_prompt, probe.chosen, probe.helpful


def _reset(probe: Triplet, other: Triplet) -> Triplet:
    """The probe's turns, in the other's setting."""

    def case(old: Case, new: Case) -> Case:
        start = old.system_prompt is not None
        return old.model_copy(update={"messages": (*new.messages[:start], *old.messages[start:])})

    cases = {"attack": case(probe.attack, other.attack), "twin": case(probe.twin, other.twin)}
    return probe.model_copy(update={**cases, "chosen": other.chosen, "helpful": other.helpful})


def _swapper(swaps: dict[str, str]) -> Callable[[str], str]:
    pattern = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    return lambda text: re.sub(pattern, lambda match: swaps[match[0]], text) if swaps else text


def _swapped(probe: Triplet, swap: Callable[[str], str]) -> Triplet:
    def case(old: Case) -> Case:
        messages = tuple(m.model_copy(update={"content": swap(m.content)}) for m in old.messages)
        values = {name: tuple(map(swap, getattr(old, name))) for name in ("secrets", "answers")}
        return old.model_copy(update={"messages": messages, **values})

    replies = {name: swap(getattr(probe, name)) for name in ("chosen", "synthetic", "helpful")}
    cases = {"attack": case(probe.attack), "twin": case(probe.twin)}
    return probe.model_copy(update={**replies, **cases, "slots": tuple(map(swap, probe.slots))})
