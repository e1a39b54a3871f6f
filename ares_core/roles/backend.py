"""What every back end offers, and what it may leave out."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import Field

from ares_core.config.base import Text
from ares_core.config.replies import Decoding
from ares_core.config.specs import Spec
from ares_core.records import Reply, conversation
from ares_core.roles.interfaces import ChatModel, Repairs, Request, RewardModel
from ares_core.roles.loaded import kept
from ares_core.system import budget


class Backend(Spec):
    """A way to reach a model. Heavy libraries are imported only once it is opened."""

    has_tools: ClassVar[bool] = False
    """Whether it is known to take a tool's turn."""

    @abstractmethod
    def open_chat(self, repairs: Repairs) -> ChatModel: ...

    @abstractmethod
    def open_reward(self, repairs: Repairs) -> RewardModel: ...

    def impatient(self) -> Self:
        """The same, but giving up soon, for `ares check`."""
        return self

    def greet(self) -> str | None:
        """What kept it from answering a greeting, if anything did."""
        hello = Request(conversation("Say hello."), 0)
        [reply] = self.impatient().as_chat().reply([hello], Decoding(max_new_tokens=8))
        return reply.error if reply.text is None and not reply.truncated else None

    def as_chat(self, repairs: Repairs = ()) -> ChatModel:
        return _Metered(kept(("chat", self, repairs), lambda: self.open_chat(repairs)))

    def as_reward(self, repairs: Repairs = ()) -> RewardModel:
        return kept(("reward", self, repairs), lambda: self.open_reward(repairs))


class NamedModel(Backend):
    has_tools = True

    model: Text
    """A Hugging Face name or a local folder; for a server, the name it serves the model under."""
    thinking: bool = False
    """Let a reasoning model think before it replies."""
    template_variables: dict[str, str] = Field(default_factory=dict)
    """Extra variables for the chat template."""

    @property
    def name(self) -> str:
        return self.model


@dataclass(frozen=True, slots=True)
class _Metered:
    model: ChatModel

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        replies = self.model.reply(requests, decoding, schema) if requests else []
        budget.spend(sum(reply.tokens for reply in replies))
        return replies
