"""Hold replies to a JSON schema while they are sampled, with llguidance."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer

# Left free to write white space, a small model may never stop.
_ONE_LINE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def vocabulary(tokenizer: Any, size: int, stop_tokens: Collection[int]) -> LLTokenizer:
    """It takes about a second to build."""
    return from_tokenizer(tokenizer, max(size, len(tokenizer)), sorted(stop_tokens))


class Grammar:
    """Where each row of a batch stands in the schema."""

    def __init__(self, words: LLTokenizer, schema: dict[str, Any], rows: int) -> None:
        start = LLMatcher(words, LLMatcher.grammar_from_json_schema(schema, _ONE_LINE))
        self._matchers = [start.deep_copy() for _ in range(rows)]

    def allowed(self, logits: torch.Tensor, rows: Sequence[int]) -> torch.Tensor:
        flags = bytearray().join(self._matchers[row].compute_logit_bias() for row in rows)
        mask = torch.frombuffer(flags, dtype=torch.uint8).view(len(rows), -1)[:, : logits.size(1)]
        return logits.masked_fill(mask.to(logits.device) == 0, -torch.inf)

    def advance(self, row: int, token: int) -> None:
        self._matchers[row].consume_token(token)
