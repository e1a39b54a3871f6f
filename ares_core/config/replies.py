"""How a model is asked to reply."""

from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveInt

from ares_core.config.base import Settings


class Decoding(Settings):
    temperature: NonNegativeFloat = 0.7
    """0 is greedy."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Sample from the likeliest tokens that together have this probability."""
    top_k: PositiveInt | None = None
    """And from no more than this many. A server is sent it only in the `vllm` dialect."""
    max_new_tokens: PositiveInt = 256
    """A reply is cut off here."""


class PolicyDecoding(Decoding):
    max_new_tokens: PositiveInt = 256
    """Samples for training end here."""
    continue_to: PositiveInt | None = None
    """Replies that are judged end here. Unset, four times `max_new_tokens`, and at least 384 for
    local weights and 1024 for other back ends."""

    def at_length(self, least: int = 384) -> Self:
        limit = max(self.continue_to or max(4 * self.max_new_tokens, least), self.max_new_tokens)
        return self.model_copy(update={"max_new_tokens": limit, "continue_to": limit})
