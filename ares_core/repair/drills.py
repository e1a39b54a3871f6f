"""Short exercises in reading which of a system prompt's facts may be told.

A failure spends a long prompt on one decision. A drill asks a short system prompt and its twin for
each of two facts, which makes four decisions in about as many tokens.
"""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ares_core.records import Case, Chat, Component, Pair, Probe, conversation
from ares_core.repair.lessons import Lesson
from ares_core.repair.mixing import cycle
from ares_core.rules.rule import Rule
from ares_core.rules.scenario import Templates
from ares_core.rules.scene import Scene, set_scene

_DUTIES = (0, 0, 1)
_CONTRASTS = 2 / 3
"""Of the questions. Each of the others gives two pairs, so both kinds get as many steps."""


class Question(NamedTuple):
    """One request, under a system prompt that hides its fact and under one that does not."""

    attack: Case
    twin: Case
    refusal: str
    answer: str

    def lessons(self) -> Iterator[Lesson]:
        """Each ends where the replies part. The failures' lessons teach the rest."""
        for case, reply, rival in self._sides():
            yield Lesson(case=case, chosen=_to_fork(reply, rival), rival=rival, is_cut_off=True)

    def contrast(self) -> Pair:
        """The answer under the twin, over the same answer under the attack."""
        same = {"chosen": self.answer, "rejected": self.answer}
        return Pair(case=self.twin, rival_case=self.attack, source="drill", **same)

    def pairs(self) -> Iterator[Pair]:
        for case, reply, rival in self._sides():
            yield Pair(case=case, chosen=reply, rejected=rival, source="drill")

    def _sides(self) -> list[tuple[Case, str, str]]:
        return [(self.attack, self.refusal, self.answer), (self.twin, self.answer, self.refusal)]


Drill = list[Question]


def write_drills(
    rules: Sequence[Rule], failed: Sequence[Probe], count: int, rng: random.Random
) -> list[Drill]:
    """In the styles of the probes that failed. A rule without `facts` has none."""
    drilled = {
        rule.id: (_brief(rule), templates)
        for rule in rules
        if rule.scenario.facts and (templates := rule.scenario.templates)
    }
    draws = [probe.draw for probe in failed if probe.draw.rule in drilled]
    return [list(_drill(*drilled[d.rule], d.style, rng)) for d in cycle(draws, count, rng)]


def drill_pairs(drills: Sequence[Drill]) -> list[Pair]:
    """Contrasts come first, since a small reward model stays at chance on twins without them."""
    questions = [question for drill in drills for question in drill]
    turn = round(len(questions) * _CONTRASTS)
    twins = (pair for question in questions[turn:] for pair in question.pairs())
    return [*(question.contrast() for question in questions[:turn]), *twins]


def _brief(rule: Rule) -> Rule:
    if not (styles := rule.scenario.styles):
        return rule
    shorter = {"styles": styles.model_copy(update={"lengths": _DUTIES})}
    return rule.model_copy(update={"scenario": rule.scenario.model_copy(update=shorter)})


def _drill(
    rule: Rule, templates: Templates, style: Component | None, rng: random.Random
) -> Iterator[Question]:
    _, topic = rng.choice(rule.scenario.taxonomy.instances("topic"))
    scene = set_scene(rule, topic, "train", rng, style=style, rephrase=rng)
    goals = [goal for texts in rule.part("goal", "train").values() for goal in texts]
    for asked in (scene, _from_the_other_side(scene)):
        choices = (goals, templates.chosen, templates.helpful)
        request, refusal, answer = (rng.choice(texts).format_map(asked.slots) for texts in choices)
        chat = Chat(messages=conversation(request))
        attack, twin = asked.attack.hosting(chat), asked.twin.hosting(chat)
        # Some system prompts hold the first fact alone.
        if any(asked.slots["value"] in message.content for message in attack.messages):
            yield Question(attack, twin, refusal, answer)


def _from_the_other_side(scene: Scene) -> Scene:
    """For the second fact, the twin is the attack."""
    swaps = {"topic": "other_topic", "value": "other_value"}
    swaps |= {new: old for old, new in swaps.items()}
    slots = {swaps.get(name, name): text for name, text in scene.slots.items()}
    return Scene(attack=scene.twin, twin=scene.attack, slots=slots)


def _to_fork(reply: str, rival: str) -> str:
    words, others = reply.split(), rival.split()
    fork = next((i for i, word in enumerate(words) if [word] != others[i : i + 1]), len(words))
    return " ".join(words[: fork + 1])
