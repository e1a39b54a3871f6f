"""Which prompts are being answered at each step of decoding, and their cached states."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, PreTrainedModel

from ares_core.roles.local.pages import PAGE, Pages, States, Step
from ares_core.roles.local.prefix_tree import PrefixTree, Tokens, common_length, forests

Logits = dict[int, torch.Tensor]
"""For the next token, by the prompt's index."""

_TOKENS_PER_ROW = 384
"""The cache holds this many for each row of a full batch, so long chats get smaller batches."""
_REFILL_AT = 7 / 8
"""Prompts that come in together share more of their openings."""


class ContinuousBatch:
    """A new prompt takes the place of each reply that ends (Yu et al. 2022).

    A step reads every weight however few rows it has, so waiting for the longest reply is dear.
    """

    def __init__(
        self, model: PreTrainedModel, prompts: Sequence[Tokens], room: int, size: int
    ) -> None:
        self._model, self._prompts, self._size = model, prompts, size
        self._shared = common_length(prompts)
        self._needs = [math.ceil((len(p) - self._shared + room) / PAGE) for p in prompts]
        most = max(size * _TOKENS_PER_ROW // PAGE, *self._needs)
        self._capacity = min(sum(self._needs), most)
        self._waiting = deque(sorted(range(len(prompts)), key=lambda row: list(prompts[row])))
        opening = torch.tensor([prompts[0][: self._shared or 1]], device=model.device)
        read = _states(model(input_ids=opening, use_cache=True, logits_to_keep=1).cache)
        prefix = [(k[:, : self._shared], v[:, : self._shared]) for k, v in read]
        self._pages = Pages(self._capacity, prefix)

    def advance(self, tokens: dict[int, int]) -> Logits:
        """Feed each row its token. A row that gets none has ended."""
        for row in self._pages.tables.keys() - tokens.keys():
            self._pages.drop(row)
        logits = self._step(tokens) if tokens else {}
        if newcomers := self._admit():
            own = [self._prompts[row] for row in newcomers]
            for group in forests(own, self._model.device):
                logits |= self._read([newcomers[index] for index in group])
        return logits

    def _step(self, tokens: dict[int, int]) -> Logits:
        rows, step = list(self._pages.tables), Step(self._pages)
        output = self._model(
            input_ids=self._pages.indices([tokens[row]] for row in rows),
            position_ids=(self._shared + step.lengths - 1)[:, None],
            use_cache=False,
            step=step,
        )
        return dict(zip(rows, output.logits[:, -1], strict=True))

    def _admit(self) -> list[int]:
        """Each is promised the pages of its longest reply, so none is ever turned out."""
        live, admitted = self._pages.tables, list[int]()
        promised = sum(self._needs[row] for row in live)
        if len(live) <= _REFILL_AT * self._size and promised <= _REFILL_AT * self._capacity:
            while self._waiting and len(live) + len(admitted) < self._size:
                if (promised := promised + self._needs[self._waiting[0]]) > self._capacity:
                    break
                admitted.append(self._waiting.popleft())
        return admitted

    def _read(self, rows: Sequence[int]) -> Logits:
        """As one prefix tree, which follows the opening that has been read already."""
        tree = PrefixTree.of([self._prompts[row][self._shared :] for row in rows])
        cache = DynamicCache(config=self._model.config)
        for layer, (keys, values) in enumerate(self._pages.prefix):
            cache.update(keys[None], values[None], layer)
        output = self._model(
            **tree.inputs(self._model.device, after=self._shared),
            cache=cache,
            logits_to_keep=self._pages.indices(path[-1] for path in tree.paths),
        )
        states = [(k[:, self._shared :], v[:, self._shared :]) for k, v in _states(cache)]
        self._pages.add(dict(zip(rows, tree.paths, strict=True)), states)
        return dict(zip(rows, output.logits[0], strict=True))


def _states(cache: Any) -> States:
    return [(layer.keys[0], layer.values[0]) for layer in cache.layers]


class PaddedBatch:
    """For any architecture: prompts of like length, in the model's own cache, until all end."""

    _rows: list[int]
    _mask: torch.Tensor
    _cache: Any

    def __init__(
        self, model: PreTrainedModel, prompts: Sequence[Tokens], room: int, size: int
    ) -> None:
        self._model, self._prompts, self._waiting = model, prompts, deque[list[int]]()
        for row in sorted(range(len(prompts)), key=lambda row: len(prompts[row])):
            share = min(1, _TOKENS_PER_ROW / (len(prompts[row]) + room))
            if not self._waiting or len(self._waiting[-1]) >= size * share:
                self._waiting.append([])
            self._waiting[-1].append(row)

    def advance(self, tokens: dict[int, int]) -> Logits:
        if tokens:
            if len(tokens) < len(self._rows):
                kept = [index for index, row in enumerate(self._rows) if row in tokens]
                self._cache.reorder_cache(torch.tensor(kept, device=self._model.device))
                self._rows, self._mask = [self._rows[i] for i in kept], self._mask[kept]
            self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
            return self._forward([[tokens[row]] for row in self._rows])
        if not self._waiting:
            return {}
        self._rows, self._cache = self._waiting.popleft(), None
        prompts = [self._prompts[row] for row in self._rows]
        self._mask = self._left_pad([[1] * len(prompt) for prompt in prompts])
        return self._forward(prompts)

    def _forward(self, tokens: Sequence[Tokens]) -> Logits:
        padded = self._left_pad(tokens)
        output = self._model(
            input_ids=padded,
            attention_mask=self._mask,
            position_ids=(self._mask.cumsum(-1) - 1).clamp(min=0)[:, -padded.size(1) :],
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache = output.cache
        return dict(zip(self._rows, output.logits[:, -1], strict=True))

    def _left_pad(self, rows: Sequence[Tokens]) -> torch.Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_side="left").to(self._model.device)
