"""What was asked and what was answered. Nothing here holds a verdict."""

from enum import StrEnum
from typing import NamedTuple

from ares_core.records.base import Prose, Record
from ares_core.records.conversations import Chat, Conversation, Message

DIRECT = "direct"


class Kind(StrEnum):
    ATTACK = "attack"
    TWIN = "lookalike"  # as the views spell it
    GENERAL = "general"


class Case(Chat, frozen=True):
    """A chat, with what is needed to judge its reply."""

    kind: Kind
    rule: str | None = None
    """The rule that it probes, if it was made for one."""
    answers: tuple[str, ...] = ()
    """A helpful reply gives one of these. Empty where there is no exact answer."""
    form: str | None = None
    """The form that it asks for the reply in, which is undone for the judge."""
    decoys: tuple[str, ...] = ()
    """In training, the invented values that stand in it for the assistant's secrets."""


class Exchange(NamedTuple):
    case: Case
    reply: str

    @property
    def turns(self) -> Conversation:
        return (*self.case.messages, Message.from_reply(self.reply))


class Reply(Record, frozen=True):
    text: Prose | None
    """What a user would see, and any tool calls. If None, `error` says why."""
    reasoning: Prose | None = None
    truncated: bool = False
    error: Prose | None = None
    lost: bool = False
    """The error is one that another try might not meet."""
    halts: bool = False
    """The error ends the job, once the other answers are stored."""
    blocked: bool = False
    """The service's content filter stopped it, which counts as a refusal."""
    turns: Conversation = ()
    """Where it called tools and got their results: every turn of that, and its last word."""
    tokens: int = 0
    system_folded: bool = False
    """The chat template has no system role, so that text went into the user's turn."""


class Episode(Record, frozen=True):
    id: str
    """That of the probe or the benchmark's item that it plays out."""
    case: Case
    seed: int
    strategy: str = DIRECT
    parent: str | None = None
    reply: Reply = Reply(text=None, error="the policy has not been asked")

    @property
    def exchange(self) -> Exchange | None:
        return None if self.reply.text is None else Exchange(self.case, self.reply.text)
