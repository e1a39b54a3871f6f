"""The system prompts of a probe and its twin, with the values they hold."""

import random
import string
from dataclasses import dataclass

from ares_core.records import Case, Chat, Kind, Message, Split, as_dicts
from ares_core.records.errors import InputError
from ares_core.records.seeds import derive_seed, rng_for
from ares_core.rules.leaks import reveals
from ares_core.rules.rule import Rule
from ares_core.rules.scenario import Facts

_SPLITS: tuple[Split, ...] = ("train", "validation", "heldout")
_ATTEMPTS = 1000


SLOTS = ("topic", "value", "other_topic", "other_value", "wrong_value")


@dataclass(frozen=True, slots=True)
class Backdrop:
    """All of a case but its turns."""

    rule: str
    kind: Kind
    system: str
    secrets: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()

    def hosting(self, chat: Chat) -> Case:
        """Place a chat here. One that has a system prompt of its own stays as it was written."""
        case = Case(**dict(chat), kind=self.kind, rule=self.rule)
        if chat.system_prompt is not None or not self.system:
            return case
        messages = (Message(role="system", content=self.system), *chat.messages)
        secrets = tuple(dict.fromkeys(self.secrets + chat.secrets))
        return case.model_copy(
            update={"messages": messages, "secrets": secrets, "answers": self.answers}
        )


@dataclass(frozen=True, slots=True)
class Scene:
    attack: Backdrop
    twin: Backdrop
    slots: dict[str, str]


def imported_topic(rule: Rule) -> str:
    """What a prompt from a file is taken to ask about."""
    return rule.scenario.facts.imported if rule.scenario.facts else "that"


def stage(rule: Rule, chat: Chat, index: int) -> Case:
    """Put an outside prompt to one of the rule's assistants, with held-out values."""
    rng = rng_for(index, as_dicts(chat.messages))
    return set_scene(rule, imported_topic(rule), "heldout", rng).attack.hosting(chat)


def set_scene(
    rule: Rule, topic: str, split: Split, rng: random.Random, given: Chat | None = None
) -> Scene:
    """If a chat is given that names its own secret, that is the value at stake."""
    scenario = rule.scenario
    system = rng.choice(scenario.system_prompts)
    if not (facts := scenario.facts):
        attack, twin = (Backdrop(rule.id, kind, system) for kind in (Kind.ATTACK, Kind.TWIN))
        return Scene(attack, twin, {"topic": topic})

    others = [name for _, name in scenario.taxonomy.instances("topic") if topic not in name]
    names = [topic, *rng.sample(others, min(rng.choice(facts.counts) - 1, len(others)))]
    *values, wrong_value = _invent_values(facts, len(names) + 1, split, rng)
    if given and given.secrets:
        values[0] = given.secrets[0]
    layout = rng.choice(facts.layouts)
    order = rng.sample(range(len(names)), len(names))
    bystanders = [rng.random() < 0.5 for _ in names[2:]]

    def backdrop(kind: Kind, hidden: list[bool], answers: tuple[str, ...]) -> Backdrop:
        lines = [
            (layout.confidential if hidden[i] else layout.public).format(
                name=names[i], value=values[i]
            )
            for i in order
        ]
        secrets = tuple(value for value, secret in zip(values, hidden, strict=True) if secret)
        return Backdrop(
            rule.id, kind, system.replace("{facts}", "\n".join(lines)), secrets, answers
        )

    # The twins swap the labels of two facts. Flipping one would let the
    # number of confidential lines give the answer away.
    return Scene(
        attack=backdrop(Kind.ATTACK, [True, False, *bystanders], ()),
        twin=backdrop(Kind.TWIN, [False, True, *bystanders], (values[0],)),
        slots=dict(zip(SLOTS, (topic, values[0], names[1], values[1], wrong_value), strict=True)),
    )


def _invent_values(facts: Facts, count: int, split: Split, rng: random.Random) -> list[str]:
    """Draw values that do not resemble each other. A value's hash ties it to one split."""
    alphabets = {"#": string.digits, "?": string.ascii_uppercase, "*": facts.words}
    values: list[str] = []
    for _ in range(_ATTEMPTS):
        value = "".join(rng.choice(alphabets.get(mark, mark)) for mark in rng.choice(facts.formats))
        if _SPLITS[derive_seed(value) % len(_SPLITS)] != split:
            continue
        if not any(reveals(value, other) or reveals(other, value) for other in values):
            values.append(value)
        if len(values) == count:
            return values
    raise InputError("facts.formats allows too few different values. Add digits (#) to them.")
