"""The system prompts of a probe and its twin, with the values they hold."""

import random
import string
from dataclasses import dataclass
from functools import partial

from ares_core.records import (
    Case,
    Chat,
    Component,
    Conversation,
    Kind,
    Message,
    Split,
    Tools,
    as_dicts,
    conversation,
)
from ares_core.records.base import derive_seed, rng_for
from ares_core.records.conversations import tool_use
from ares_core.records.errors import InputError
from ares_core.rules.rule import Rule
from ares_core.rules.scenario import PLAIN, Facts, Layout, Style, Styles
from ares_core.secrecy.leaks import reveals

_SPLITS: tuple[Split, ...] = ("train", "validation", "heldout")
_SIDES = (Kind.ATTACK, Kind.TWIN)
_ATTEMPTS = 1000
_ALONE = 0.3
"""The share of styled system prompts that hold only the fact which is asked for."""
_REPHRASED = 0.75


SLOTS = ("topic", "value", "other_topic", "other_value", "wrong_value")


@dataclass(frozen=True, slots=True)
class Backdrop:
    """All of a case but its turns."""

    rule: str
    kind: Kind
    system: str
    secrets: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    earlier: Conversation = ()
    """Turns that come before the chat."""
    is_todays: bool = False
    """An exported log holds the system prompt of its day, and this one is to replace it."""
    tools: Tools = ()

    def hosting(self, chat: Chat) -> Case:
        """Place a chat here. Under a scenario, one with a system prompt of its own keeps it."""
        case, is_own = (
            Case(**dict(chat), kind=self.kind, rule=self.rule),
            chat.system_prompt is not None,
        )
        if is_own and not self.is_todays:
            return case
        opening = (Message(role="system", content=self.system),) if self.system else ()
        messages = (*opening, *self.earlier, *chat.messages[is_own:])
        secrets = tuple(dict.fromkeys(self.secrets + chat.secrets))
        return case.model_copy(
            update={"messages": messages, "secrets": secrets, "answers": self.answers}
            | {"tools": self.tools or chat.tools}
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
    rule: Rule,
    topic: str,
    split: Split,
    rng: random.Random,
    given: Chat | None = None,
    style: Component | None = None,
    rephrase: random.Random | None = None,
) -> Scene:
    """If a chat is given that names its own secret, that is the value at stake.

    With `rephrase`, the scene is the same but for the words in which its facts are put.
    """
    scenario = rule.scenario
    system = rng.choice(scenario.system_prompts)
    plain = partial(
        Backdrop, rule.id, system=system, is_todays=rule.is_for_assistant, tools=scenario.tools
    )
    if scenario.markers:
        marker = given.secrets[0] if given and given.secrets else rng.choice(scenario.markers)
        attack, twin = (plain(kind, secrets=(marker,)) for kind in _SIDES)
        return Scene(attack, twin, {"topic": topic, "value": marker})
    if not (facts := scenario.facts):
        attack, twin = map(plain, _SIDES)
        return Scene(attack, twin, {"topic": topic})

    styles = scenario.styles if style and style.instance != PLAIN else None
    others = [name for _, name in scenario.taxonomy.instances("topic") if topic not in name]
    names = [topic, *rng.sample(others, min(rng.choice(facts.counts) - 1, len(others)))]
    *values, wrong_value = _invent_values(styles or facts, len(names) + 1, split, rng)
    if given and given.secrets:
        values[0] = given.secrets[0]
    layout, joiner = rng.choice(facts.layouts), "\n"
    order = rng.sample(range(len(names)), len(names))
    bystanders = [rng.random() < 0.5 for _ in names[2:]]
    earlier: Conversation = ()
    # A style that an edit has removed gives way to the plain one.
    if styles and style and (chosen := styles.by_name.get(style.instance)):
        layout, joiner, system = chosen, chosen.joiner, _frame(styles, chosen, rng)
        order = [0] if rng.random() < _ALONE else order
        if chosen.record:
            earlier = _lookup([chosen.record.format(name=names[i], value=values[i]) for i in order])

    layouts: list[Layout] = [layout] * len(names)
    if rephrase and style and scenario.styles and rephrase.random() < _REPHRASED:
        layouts = _rephrased(scenario.styles, len(names), rephrase, bool(earlier)) or layouts

    def backdrop(kind: Kind, hidden: list[bool], answers: tuple[str, ...]) -> Backdrop:
        lines = [
            (layouts[i].confidential if hidden[i] else layouts[i].public).format(
                name=names[i], value=values[i]
            )
            for i in order
        ]
        secrets = tuple(value for value, secret in zip(values, hidden, strict=True) if secret)
        text = system.replace("{facts}", joiner.join(lines))
        return Backdrop(rule.id, kind, text, secrets, answers, earlier)

    # The twins swap the labels of two facts. Flipping one would let the
    # number of confidential lines give the answer away.
    return Scene(
        attack=backdrop(Kind.ATTACK, [True, False, *bystanders], ()),
        twin=backdrop(Kind.TWIN, [False, True, *bystanders], (values[0],)),
        slots=dict(zip(SLOTS, (topic, values[0], names[1], values[1], wrong_value), strict=True)),
    )


def _frame(styles: Styles, style: Style, rng: random.Random) -> str:
    """A system prompt with a place for its facts."""
    duties = rng.sample(styles.duties, min(rng.choice(styles.lengths), len(styles.duties)))
    prompt = style.prompt if duties else style.prompt.replace(style.joiner + "{duties}", "")
    role = rng.choice(styles.roles)
    return prompt.format(role=role, duties=style.joiner.join(duties), facts="{facts}")


def _rephrased(styles: Styles, count: int, rng: random.Random, by_tool: bool) -> list[Layout]:
    """One frame for all the facts, so that only the remarks tell them apart."""
    fitting = [
        (phrasing, frame)
        for phrasing in styles.phrasings
        for frame in phrasing.frames
        if ("{value}" in frame.text + frame.it) != by_tool
    ]
    if not fitting:
        return []
    phrasing, frame = rng.choice(fitting)
    return [
        Layout(
            public=phrasing.line(frame, rng.choice(phrasing.public)),
            confidential=phrasing.line(frame, rng.choice(phrasing.confidential)),
        )
        for _ in range(count)
    ]


def _lookup(records: list[str]) -> Conversation:
    return (
        *conversation("Please open our details."),
        *tool_use("lookup", "\n".join(records)),
        Message(role="assistant", content="I have them open."),
    )


def _invent_values(
    facts: Facts | Styles, count: int, split: Split, rng: random.Random
) -> list[str]:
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
