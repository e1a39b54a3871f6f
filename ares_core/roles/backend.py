"""What every back end offers, and what it may leave out."""

import gc
import math
import sys
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from pydantic import Field

from ares_core.config.base import Spec, Text
from ares_core.config.replies import Decoding
from ares_core.records import Reply, conversation
from ares_core.records.base import fingerprint
from ares_core.records.errors import AresError
from ares_core.roles.interfaces import ChatModel, Checkpoints, Request, RewardModel
from ares_core.system import budget
from ares_core.system.environment import trim_heap

T = TypeVar("T")

_ROLES = 4
_open: OrderedDict[str, Any] = OrderedDict()


class Backend(Spec):
    """A way to reach a model. Heavy libraries are imported only once it is opened."""

    @property
    def has_tools(self) -> bool:
        """Whether it can be offered tools, and be shown their results."""
        return False

    @property
    def knows_tools(self) -> bool:
        """Whether a tool's result means anything to it, in a chat that offers no tool."""
        return self.has_tools

    @property
    def takes_system_prompt(self) -> bool:
        return True

    def check_room(self, characters: int) -> None:
        """Raise `InputError` if it would silently drop part of a chat that long."""

    @abstractmethod
    def open_chat(self, checkpoints: Checkpoints) -> ChatModel: ...

    @abstractmethod
    def open_reward(self, checkpoints: Checkpoints) -> RewardModel: ...

    def impatient(self) -> Self:
        """The same, but giving up soon, for `ares check`."""
        return self

    def greet(self) -> str | None:
        """What kept it from answering a greeting, if anything did."""
        hello = Request(conversation("Say hello."), 0)
        [reply] = self.impatient().as_chat().reply([hello], Decoding(max_new_tokens=8))
        return reply.error if reply.text is None and not reply.truncated else None

    def as_chat(self, checkpoints: Checkpoints = (), *, halts: bool = True) -> ChatModel:
        """Unless it `halts`, an error that ends the job comes back among the replies."""
        opened = kept(("chat", self, checkpoints), lambda: self.open_chat(checkpoints))
        return _Metered(opened, halts)

    def as_reward(self, checkpoints: Checkpoints = ()) -> RewardModel:
        return kept(("reward", self, checkpoints), lambda: self.open_reward(checkpoints))


class NamedModel(Backend):
    model: Text
    """A Hugging Face name or a local folder; for a server, the name it serves the model under."""
    thinking: bool = False
    """Let a reasoning model think before it replies."""
    template_variables: dict[str, str] = Field(default_factory=dict)
    """Extra variables for the chat template."""

    @property
    def name(self) -> str:
        return self.model

    @property
    def has_tools(self) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class _Metered:
    model: ChatModel
    halts: bool

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        replies = self.model.reply(requests, decoding, schema) if requests else []
        # A service or a function may report no count, and must still keep to `limits.tokens`.
        budget.spend(sum(r.tokens or math.ceil(len(r.text or "") / 4) for r in replies))
        return unless_halted(replies) if self.halts else replies


def unless_halted(replies: list[Reply]) -> list[Reply]:
    for reply in replies:
        if reply.halts:
            raise AresError(f"{reply.error} The same command then goes on from here.")
    return replies


def kept(identity: object, load: Callable[[], T]) -> T:
    key = fingerprint(identity)
    if key not in _open:
        if len(_open) >= _ROLES:
            release(keep=_ROLES - 1)
        _open[key] = load()
    _open.move_to_end(key)
    opened: T = _open[key]
    return opened


def release(keep: int = 0) -> None:
    """Hand back the memory of all but the models used last."""
    while len(_open) > keep:
        getattr(_open.popitem(last=False)[1], "close", lambda: None)()
    if torch := sys.modules.get("torch"):
        gc.collect()
        trim_heap()
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
