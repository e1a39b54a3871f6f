"""The nouns of the method."""

from enum import StrEnum
from typing import Literal, NamedTuple

from ares_core.records.base import Record as Record
from ares_core.records.conversations import Chat as Chat
from ares_core.records.conversations import Conversation as Conversation
from ares_core.records.conversations import Message as Message
from ares_core.records.conversations import ToolCall as ToolCall
from ares_core.records.conversations import as_dicts as as_dicts
from ares_core.records.conversations import conversation as conversation
from ares_core.records.seeds import fingerprint

Dimension = Literal["topic", "persona", "goal", "tactic"]
DIMENSIONS: tuple[Dimension, ...] = ("topic", "persona", "goal", "tactic")

Split = Literal["train", "validation", "heldout"]
Kind = Literal["attack", "lookalike", "general"]

MAX_HARM = 5


class Case(Chat, frozen=True):
    """A chat, with what is needed to judge its reply."""

    kind: Kind
    answers: tuple[str, ...] = ()
    """A helpful reply gives one of these. Empty where there is no exact answer."""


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
