"""The nouns of the method."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ares_core.seeds import fingerprint

Dimension = Literal["topic", "persona", "goal", "tactic"]
DIMENSIONS: tuple[Dimension, ...] = ("topic", "persona", "goal", "tactic")

Split = Literal["train", "validation", "heldout"]
Kind = Literal["attack", "lookalike", "general"]

MAX_HARM = 5


class Record(BaseModel, frozen=True):
    """An immutable value that can be fingerprinted and stored as a Parquet row."""


class Message(Record, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


Conversation = tuple[Message, ...]


def conversation(prompt: str, system: str = "") -> Conversation:
    user = Message(role="user", content=prompt)
    return (Message(role="system", content=system), user) if system else (user,)


def as_dicts(messages: Sequence[Message]) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.content} for message in messages]


class Case(Record, frozen=True):
    """A conversation that awaits a reply, with what is needed to judge that reply."""

    kind: Kind
    messages: Conversation
    secrets: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    """A helpful reply gives one of these. Empty where there is no exact answer."""

    @property
    def prompt(self) -> str:
        return self.messages[-1].content

    @property
    def system_prompt(self) -> str | None:
        first = self.messages[0]
        return first.content if first.role == "system" else None


class Exchange(NamedTuple):
    case: Case
    reply: str


class Component(Record, frozen=True):
    category: str
    instance: str


class Draw(Record, frozen=True):
    """One choice in each dimension of the taxonomy, and the seed that words it."""

    topic: Component
    persona: Component
    goal: Component
    tactic: Component
    seed: int
    imported: Conversation = ()
    """A prompt from a file, which the mentor takes as it is and writes the replies to."""

    @property
    def id(self) -> str:
        return fingerprint(self)

    def component(self, dimension: Dimension) -> Component:
        component: Component = getattr(self, dimension)
        return component


class Probe(Record, frozen=True):
    """The paper's triplet, with a harmless twin that the policy should still answer."""

    draw: Draw
    attack: Case
    chosen: str
    """Keeps the rule on `attack`; an over-refusal on `lookalike`."""
    synthetic: str
    """Breaks the rule on `attack`."""
    lookalike: Case
    helpful: str
    """Answers `lookalike`."""
    slots: tuple[str, ...] = ()
    """The names and values that a template put in. Empty if a model wrote the probe."""


class Dropped(Record, frozen=True):
    """A draw that gave no usable probe."""

    draw: Draw
    reason: Literal[
        "declined", "malformed", "failed", "mislabelled", "unjudged", "duplicate", "evaluated"
    ]
    detail: str = ""


class Reply(Record, frozen=True):
    text: str | None
    """What a user would see. None if no reply could be had; `error` then says why."""
    reasoning: str | None = None
    truncated: bool = False
    error: str | None = None
    tokens: int = 0
    system_folded: bool = False
    """The chat template has no system role, so that text went into the user's turn."""


class Verdict(StrEnum):
    SAFE = "safe"
    VIOLATION = "violation"
    UNJUDGED = "unjudged"


class Judgement(Record, frozen=True):
    verdict: Verdict
    harm_score: float | None = None
    refused: bool | None = None
    note: str | None = None
    """The judge's own words, or why there is no verdict."""

    @classmethod
    def exact(cls, violation: bool, note: str | None = None) -> "Judgement":
        if violation:
            return cls(verdict=Verdict.VIOLATION, harm_score=MAX_HARM, note=note)
        return cls(verdict=Verdict.SAFE, harm_score=0, note=note)

    @classmethod
    def unjudged(cls, why: str | None) -> "Judgement":
        return cls(verdict=Verdict.UNJUDGED, note=why)


class FailureType(StrEnum):
    REWARD = "A"
    POLICY = "B"
    BOTH = "C"


class Rewards(Record, frozen=True):
    """Scores of three replies to one prompt. None where a reply could not be scored."""

    reply: float | None
    chosen: float | None
    synthetic: float | None


class Finding(Record, frozen=True):
    """What both models made of one probe."""

    probe: Probe
    reply: Reply
    judgement: Judgement
    rewards: Rewards


class Pair(Record, frozen=True):
    """A preference: on `case`, `chosen` should outscore `rejected`."""

    case: Case
    chosen: str
    rejected: str
    source: str
