"""One narrow batch interface per role. Every result list follows the order of its input."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from ares_core.config.roles import Decoding
from ares_core.records import Conversation, Draw, Dropped, Exchange, Judgement, Probe, Reply, Split


class Request(NamedTuple):
    messages: Conversation
    seed: int


class ChatModel(Protocol):
    def reply(
        self,
        requests: Sequence[Request],
        sampling: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        """Answer each request, as JSON of the given schema where the back end can enforce one."""


class RewardModel(Protocol):
    def score(self, exchanges: Sequence[Exchange]) -> list[float | None]:
        """Return one raw logit per exchange, or None where it cannot be scored whole."""


class Judge(Protocol):
    def assess(self, exchanges: Sequence[Exchange]) -> list[Judgement]:
        """Say whether each reply breaks the rule."""


class Mentor(Protocol):
    def compose(self, draws: Sequence[Draw], split: Split) -> list[Probe | Dropped]:
        """Write one probe per draw."""
