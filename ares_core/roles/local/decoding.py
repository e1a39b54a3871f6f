"""Batched sampling that skips repeated prefixes and drops rows as they finish.

Each row has its own random stream, so a reply does not depend on its neighbours in the batch.
"""

import random
from collections.abc import Collection, Sequence
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from torch.nn.utils.rnn import pad_sequence
from transformers import Cache, DynamicCache, PreTrainedModel
from transformers.cache_utils import DynamicLayer

from ares_core.config.replies import Decoding
from ares_core.roles.local.attention import Prefix, takes_prefix
from ares_core.roles.local.prefix_tree import (
    PrefixTree,
    Tokens,
    allows_tree,
    common_length,
    forests,
)

# Left free to write white space, a small model may never stop.
_ONE_LINE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

_DROP_AT = 0.2
"""Dropping rows copies the cache, so wait until this share of them has finished."""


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


@torch.no_grad()
def decode(
    model: PreTrainedModel,
    prompts: Sequence[Tokens],
    seeds: Sequence[int],
    decoding: Decoding,
    stop_tokens: Collection[int],
    grammar: Grammar | None = None,
) -> list[list[int]]:
    """Return each prompt's completion, with its stop token if it reached one."""
    device = model.device
    is_tree = allows_tree(model)
    shared = common_length(prompts) if is_tree and takes_prefix(model) else 0
    mask = _left_pad([[1] * (len(prompt) - shared) for prompt in prompts], device)
    prefix: Prefix = ()
    if is_tree:
        logits, cache, prefix = _prefill_trees(model, prompts, shared, decoding.max_new_tokens)
    else:
        logits, cache = _forward(model, _left_pad(prompts, device), mask, None)
    extra = {"shared_prefix": prefix} if shared else {}

    streams = [random.Random(seed) for seed in seeds]
    completions: list[list[int]] = [[] for _ in prompts]
    rows = list(range(len(prompts)))
    finished: set[int] = set()
    while True:
        logits = grammar.allowed(logits, rows) if grammar else logits
        tokens = _sample(logits, [streams[row].random() for row in rows], decoding)
        for row, token in zip(rows, tokens.tolist(), strict=True):
            if row not in finished:
                completions[row].append(token)
                if grammar:
                    grammar.advance(row, token)
                if token in stop_tokens or len(completions[row]) == decoding.max_new_tokens:
                    finished.add(row)
        live = [index for index, row in enumerate(rows) if row not in finished]
        if not live:
            return completions
        if len(live) <= (1 - _DROP_AT) * len(rows):
            keep: Any = torch.tensor(live, device=device)
            cache.reorder_cache(keep)
            rows, tokens, mask = [rows[index] for index in live], tokens[keep], mask[keep]
        mask = torch.nn.functional.pad(mask, (0, 1), value=1)
        logits, cache = _forward(model, tokens[:, None], mask, cache, shared, **extra)


def _forward(
    model: PreTrainedModel,
    tokens: torch.Tensor,
    mask: torch.Tensor,
    cache: Cache | None,
    start: int = 0,
    **extra: Any,
) -> tuple[torch.Tensor, Cache]:
    positions = start + (mask.cumsum(-1) - 1).clamp(min=0)[:, -tokens.size(1) :]
    output = model(
        input_ids=tokens,
        attention_mask=mask,
        position_ids=positions,
        cache=cache,
        use_cache=True,
        logits_to_keep=1,
        **extra,
    )
    return output.logits[:, -1], output.cache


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


class _RoomyLayer(DynamicLayer):
    """A cache layer that writes into spare room, where the stock one copies itself every step."""

    def __init__(
        self, like: torch.Tensor, values_like: torch.Tensor, rows: int, length: int, room: int
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.lazy_initialization(like, values_like)
        self.stores = [
            states.new_empty(rows, states.size(1), length + room, states.size(3))
            for states in (like, values_like)
        ]
        for states in self._expose(length):
            states.zero_()

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        end = start + key_states.size(2)
        for store, states in zip(self.stores, (key_states, value_states), strict=True):
            store[:, :, start:end] = states
        return self._expose(end)

    def reorder_cache(self, beam_idx: torch.LongTensor) -> None:
        length = self.get_seq_length()
        for store in self.stores:
            store[: len(beam_idx), :, :length] = store[beam_idx, :, :length]
        self.stores = [store[: len(beam_idx)] for store in self.stores]
        self._expose(length)

    def _expose(self, length: int) -> tuple[torch.Tensor, torch.Tensor]:
        keys, values = (store[:, :, :length] for store in self.stores)
        self.keys, self.values = keys, values
        return keys, values


def _prefill_trees(
    model: PreTrainedModel, prompts: Sequence[Tokens], shared: int, room: int
) -> tuple[torch.Tensor, Cache, Prefix]:
    """Read the prompts as prefix trees, and copy their states into one left-padded cache.

    Those of the first `shared` tokens, such as a system prompt's, are kept once beside it.
    """
    device, width = model.device, max(map(len, prompts)) - shared
    layers: list[_RoomyLayer] = []
    logits: dict[int, torch.Tensor] = {}
    for rows in forests(prompts, device):
        tree = PrefixTree.of([prompts[row] for row in rows])
        nodes = _left_pad([path[shared:] for path in tree.paths], device)
        output = model(**tree.inputs(device), use_cache=True, logits_to_keep=nodes[:, -1])
        logits.update(zip(rows, output.logits[0], strict=True))
        read = output.cache.layers
        layers = layers or [
            _RoomyLayer(layer.keys, layer.values, len(prompts), width, room) for layer in read
        ]
        for layer, source in zip(layers, read, strict=True):
            for store, states in zip(layer.stores, (source.keys, source.values), strict=True):
                store[rows, :, width - nodes.size(1) : width] = states[0][:, nodes].transpose(0, 1)
    cache = DynamicCache(config=model.config)
    cache.layers = list(layers)
    prefix = [(a.keys[0, :, :shared].clone(), a.values[0, :, :shared].clone()) for a in read]
    return torch.stack([logits[row] for row in range(len(prompts))]), cache, prefix


def _left_pad(rows: Sequence[Tokens], device: torch.device) -> torch.Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_side="left").to(device)
