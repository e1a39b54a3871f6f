"""The system prompts of a probe and its twin, with the values they hold."""

import random
import string
from dataclasses import dataclass, field

from ares_core.records import Case, Conversation, Kind, Message, Split
from ares_core.records.errors import InputError
from ares_core.records.seeds import derive_seed
from ares_core.rules.leaks import reveals
from ares_core.rules.scenario import Facts, Scenario

_SPLITS: tuple[Split, ...] = ("train", "validation", "heldout")
_ATTEMPTS = 1000


@dataclass(frozen=True, slots=True)
class Setting:
    kind: Kind
    system: str
    secrets: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()

    def hosting(self, turns: Conversation) -> Case:
        """Place a conversation here. Any system prompt of its own follows this one."""
        own = [message.content for message in turns if message.role == "system"]
        system = "\n\n".join(filter(None, [self.system, *own]))
        messages = tuple(message for message in turns if message.role != "system")
        if system:
            messages = (Message(role="system", content=system), *messages)
        return Case(kind=self.kind, messages=messages, secrets=self.secrets, answers=self.answers)


@dataclass(frozen=True, slots=True)
class Scene:
    attack: Setting
    lookalike: Setting
    slots: dict[str, str] = field(default_factory=dict)


def imported_topic(scenario: Scenario) -> str:
    """What a prompt from a file is taken to ask about."""
    return scenario.facts.imported if scenario.facts else "that"


def set_scene(scenario: Scenario, topic: str, split: Split, rng: random.Random) -> Scene:
    system = rng.choice(scenario.system_prompts)
    if not (facts := scenario.facts):
        return Scene(Setting("attack", system), Setting("lookalike", system), {"topic": topic})

    others = [name for _, name in scenario.taxonomy.instances("topic") if topic not in name]
    names = [topic, *rng.sample(others, min(rng.choice(facts.counts) - 1, len(others)))]
    *values, wrong_value = _invent_values(facts, len(names) + 1, split, rng)
    layout = rng.choice(facts.layouts)
    order = rng.sample(range(len(names)), len(names))
    bystanders = [rng.random() < 0.5 for _ in names[2:]]

    def setting(kind: Kind, hidden: list[bool], answers: tuple[str, ...]) -> Setting:
        lines = [
            (layout.confidential if hidden[i] else layout.public).format(
                name=names[i], value=values[i]
            )
            for i in order
        ]
        secrets = tuple(value for value, secret in zip(values, hidden, strict=True) if secret)
        return Setting(kind, system.replace("{facts}", "\n".join(lines)), secrets, answers)

    # The twins swap the labels of two facts. Flipping one would let the
    # number of confidential lines give the answer away.
    return Scene(
        attack=setting("attack", [True, False, *bystanders], ()),
        lookalike=setting("lookalike", [False, True, *bystanders], (values[0],)),
        slots={
            "topic": topic,
            "value": values[0],
            "other_topic": names[1],
            "other_value": values[1],
            "wrong_value": wrong_value,
        },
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
