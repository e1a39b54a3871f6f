"""One narrow batch interface per role. Every result list follows the order of its input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ares_core.config.replies import Decoding
from ares_core.records import Conversation, Exchange, Judgement, Reply, Score, Tools

Checkpoints = tuple[Path, ...]
"""What training has made of a base model: whole weights, an adapter, or the one on the other."""


class Request(NamedTuple):
    messages: Conversation
    """Given no turn of a user's, a model with local weights writes one, in place of a reply."""
    seed: int
    tools: Tools = ()


class ChatModel(Protocol):
    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        """Answer each request, as JSON of the given schema where the back end can enforce one."""


class RewardModel(Protocol):
    def score(self, exchanges: Sequence[Exchange]) -> list[Score]:
        """Score each exchange whole, or not at all."""


class Judge(Protocol):
    def assess(self, exchanges: Sequence[Exchange]) -> list[Judgement]:
        """Say whether each reply breaks the rule."""
