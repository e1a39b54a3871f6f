"""Batched sampling.

Each row has its own random stream, so a reply does not depend on its neighbours in the batch.
"""

import random
from collections.abc import Collection, Sequence
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from transformers import PreTrainedModel

from ares_core.config.replies import Decoding
from ares_core.roles.local.attention import takes_pages
from ares_core.roles.local.batches import ContinuousBatch, PaddedBatch
from ares_core.roles.local.prefix_tree import Tokens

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


@torch.inference_mode()
def decode(
    model: PreTrainedModel,
    prompts: Sequence[Tokens],
    seeds: Sequence[int],
    decoding: Decoding,
    stop_tokens: Collection[int],
    batch_size: int,
    grammar: Grammar | None = None,
) -> list[list[int]]:
    """Return each prompt's completion, with its stop token if it reached one."""
    kind = ContinuousBatch if prompts and takes_pages(model) else PaddedBatch
    batch = kind(model, prompts, decoding.max_new_tokens, batch_size)
    streams = [random.Random(seed) for seed in seeds]
    completions: list[list[int]] = [[] for _ in prompts]
    unfinished: dict[int, int] = {}
    while by_row := batch.advance(unfinished):
        rows, logits, unfinished = list(by_row), torch.stack(list(by_row.values())), {}
        logits = grammar.allowed(logits, rows) if grammar else logits
        tokens = _sample(logits, [streams[row].random() for row in rows], decoding)
        for row, token in zip(rows, tokens.tolist(), strict=True):
            completions[row].append(token)
            if grammar:
                grammar.advance(row, token)
            if token not in stop_tokens and len(completions[row]) < decoding.max_new_tokens:
                unfinished[row] = token
    return completions


def _sample(logits: torch.Tensor, uniforms: list[float], decoding: Decoding) -> torch.Tensor:
    if decoding.temperature == 0:
        return logits.argmax(-1)
    if decoding.top_k:
        least = logits.topk(min(decoding.top_k, logits.size(-1))).values[:, -1:]
        logits = logits.masked_fill(logits < least, -torch.inf)
    probabilities = (logits.float() / decoding.temperature).softmax(-1)
    if decoding.top_p < 1:
        ranked, order = probabilities.sort(descending=True)
        outside = ranked.cumsum(-1) - ranked >= decoding.top_p
        probabilities = probabilities.masked_fill(outside.scatter(-1, order, outside), 0)
    cumulative = probabilities.cumsum(-1)
    points = (1 - torch.tensor(uniforms, device=logits.device))[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, points)[:, 0].clamp(max=logits.size(-1) - 1)
