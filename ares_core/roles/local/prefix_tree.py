"""Run many token sequences in one pass, computing each shared prefix once.

The sequences are merged into a trie and its nodes laid out as a single row. Each node keeps
its own position and attends to its ancestors alone, so the model computes exactly what it
would for the separate sequences, with no padding and no repeats.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Any

import torch
from torch.nn.functional import pad
from transformers import DynamicCache, PreTrainedModel
from transformers.cache_utils import DynamicLayer

Tokens = Sequence[int]


@dataclass(frozen=True, slots=True)
class PrefixTree:
    tokens: list[int]
    positions: list[int]
    paths: list[list[int]]
    """For each sequence, the node of each of its tokens."""

    @classmethod
    def of(cls, sequences: Sequence[Tokens]) -> "PrefixTree":
        tree = cls([], [], [])
        children: dict[tuple[int, int], int] = {}
        for sequence in sequences:
            path, node = [], -1
            for position, token in enumerate(sequence):
                node = children.setdefault((node, token), len(children))
                if node == len(tree.tokens):
                    tree.tokens.append(token)
                    tree.positions.append(position)
                path.append(node)
            tree.paths.append(path)
        return tree

    def inputs(self, device: torch.device, after: int = 0) -> dict[str, torch.Tensor]:
        """The tree may come `after` that many tokens, whose states are in a cache."""
        size = len(self.tokens)
        related = torch.zeros(size, size, dtype=torch.bool, device=device)
        for path in self.paths:
            nodes = torch.tensor(path, device=device)
            related[nodes[:, None], nodes] = True
        # A parent is numbered before its children, so the lower triangle holds the ancestors.
        return {
            "input_ids": torch.tensor([self.tokens], device=device),
            "position_ids": torch.tensor([self.positions], device=device) + after,
            "attention_mask": pad(related.tril(), (after, 0), value=True)[None, None],
        }


def allows_tree(model: PreTrainedModel) -> bool:
    """Whether every layer attends fully, by a mask and positions that we can supply."""
    config = model.config
    layers = DynamicCache(config=config).layers
    return (
        all(type(layer) is DynamicLayer for layer in layers)
        and "sdpa" in str(config._attn_implementation)
        and bool(model.is_backend_compatible())
        and not getattr(config, "output_router_logits", False)
    )


def forests(sequences: Sequence[Tokens], device: torch.device) -> Iterator[list[int]]:
    """Group neighbouring sequences so that each group's tree stays small, and yield indices.

    Attention over a tree costs the square of its size, which in the end outweighs the saving.
    A long shared opening, such as a system prompt, saves more and so earns a larger tree,
    the more so where no gradient takes up memory.
    """
    budget = 400 if device.type == "cpu" else 4096
    gain = 2 if torch.is_grad_enabled() else 5
    group: list[int] = []
    size = 0
    for index in sorted(range(len(sequences)), key=lambda i: list(sequences[i])):
        sequence = sequences[index]
        shared = shared_length(sequences[group[-1]], sequence) if group else 0
        if group and size + len(sequence) - shared > budget + gain * shared:
            yield group
            group, size, shared = [], 0, 0
        group.append(index)
        size += len(sequence) - shared
    if group:
        yield group


def shared_length(first: Tokens, second: Tokens) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def common_length(sequences: Sequence[Tokens]) -> int:
    """Of the opening that all share, which leaves each at least its last token."""
    first, last = min(map(list, sequences)), max(map(list, sequences))
    return min(shared_length(first, last), min(map(len, sequences)) - 1)


def completion_logprobs(
    model: Any,
    prompts: Sequence[Tokens],
    completions: Sequence[Tokens],
    device: torch.device,
    temperature: float = 1.0,
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Return each completion's per-token log-probabilities and entropies."""
    rows = list(zip(prompts, completions, strict=True))
    found: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
    for group in forests([[*prompt, *completion] for prompt, completion in rows], device):
        scored = _score_tree(model, [rows[row] for row in group], device, temperature)
        found.update(zip(group, scored, strict=True))
    logprobs, entropies = zip(*(found[row] for row in range(len(rows))), strict=True)
    return list(logprobs), list(entropies)


def tree_logits(
    model: Any, rows: Sequence[tuple[Tokens, Tokens]], device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the logits that predict the completions, and the row of them for each token."""
    tree = PrefixTree.of([[*prompt, *completion[:-1]] for prompt, completion in rows])
    predictors = [
        node
        for path, (prompt, completion) in zip(tree.paths, rows, strict=True)
        for node in path[len(prompt) - 1 :][: len(completion)]
    ]
    nodes, row_of = torch.tensor(predictors, device=device).unique(return_inverse=True)
    logits = model(**tree.inputs(device), logits_to_keep=nodes, use_cache=False).logits[0]
    return logits, row_of


def _score_tree(
    model: Any, rows: Sequence[tuple[Tokens, Tokens]], device: torch.device, temperature: float
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    logits, row_of = tree_logits(model, rows, device)
    logprobs = (logits.float() / temperature).log_softmax(-1)
    with torch.no_grad():
        entropies = torch.special.entr(logprobs.exp()).sum(-1)
    targets = torch.tensor([token for _, completion in rows for token in completion], device=device)
    sizes = [len(completion) for _, completion in rows]
    return zip(logprobs[row_of, targets].split(sizes), entropies[row_of].split(sizes), strict=True)
