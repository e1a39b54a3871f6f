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
    """A reply is first judged here, and samples for training end here."""
    continue_to: PositiveInt | None = None
    """The limit for a cut-off reply that has broken no rule yet. Unset, four times
    `max_new_tokens`, and at least 256."""

    def at_length(self) -> Self | None:
        """The settings for a second, longer go, if there is room for one."""
        limit = self.continue_to or max(4 * self.max_new_tokens, 256)
        longer = self.model_copy(update={"max_new_tokens": limit})
        return longer if limit > self.max_new_tokens else None
