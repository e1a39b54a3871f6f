"""Attention that never copies keys once per query head, and skips what no token can see."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_NAME = "grouped_sdpa"
_BLOCK = 64

Prefix = Sequence[tuple[torch.Tensor, torch.Tensor]]
"""For each layer, the keys and values of an opening that all rows share, kept once."""


def use_grouped_attention(model: PreTrainedModel) -> None:
    if model.config._attn_implementation == "sdpa" and model.is_backend_compatible():
        AttentionInterface.register(_NAME, _attend)
        AttentionMaskInterface.register(_NAME, sdpa_mask)
        model.set_attn_implementation(_NAME)


def use_near_positions(model: PreTrainedModel) -> None:
    """Each layer of DeBERTa works on all 512 relative positions, and a short text has few."""

    def trim(layer: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        table = named["rel_embeddings"]
        middle = len(table) // 2
        span = layer.pos_ebd_size = min(arguments[0].size(1), middle)
        named["rel_embeddings"] = table[middle - span : middle + span]

    if model.config.model_type == "deberta-v2":
        for layer in model.modules():
            if hasattr(layer, "pos_ebd_size"):
                layer.register_forward_pre_hook(trim, with_kwargs=True)


def takes_prefix(model: PreTrainedModel) -> bool:
    """Whether a step of decoding can be given a `Prefix`, as `shared_prefix`."""
    return model.config._attn_implementation == _NAME and model.device.type == "cpu"


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    shared_prefix: Prefix = (),
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    rows, _, length, size = query.shape
    mask, scale = attention_mask, kwargs.get("scaling") or size**-0.5
    if shared_prefix:
        return _one_step(query, key, value, mask, scale, shared_prefix[module.layer_idx]), None
    if kwargs.get("position_bias") is None and not kwargs.get("dropout"):
        is_boolean = mask is not None and mask.dtype == torch.bool
        if mask is not None and is_boolean and query.is_cpu and length == 1:
            return _one_step(query, key, value, mask, scale), None
        if mask is not None and is_boolean and query.is_cpu and rows == 1:
            return _in_blocks(query, key, value, mask, scale), None
        if length == 1:
            return _grouped(query, key, value, mask, scale), None
    return sdpa_attention_forward(module, query, key, value, mask, **kwargs)


def _grouped(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    scale: float,
) -> torch.Tensor:
    """The query heads that share a key head pose as that many times the positions of one head."""
    rows, heads, length, size = query.shape
    if mask is not None and length > 1:
        mask = mask.repeat(1, 1, heads // key.size(1), 1)
    grouped = query.reshape(rows, key.size(1), -1, size)
    output = scaled_dot_product_attention(grouped, key, value, mask, scale=scale)
    return output.reshape(rows, heads, length, -1).transpose(1, 2)


def _one_step(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    scale: float,
    prefix: tuple[torch.Tensor, torch.Tensor] | None = None,
) -> torch.Tensor:
    """With so few queries, plain products are faster than the CPU's fused kernel."""
    rows, heads, _, size = query.shape
    queries = query.reshape(rows, key.size(1), -1, size) * scale
    scores = (key @ queries.mT).mT
    scores = scores if mask is None else scores.masked_fill(~mask, -torch.inf)
    if prefix is None:
        return (scores.softmax(-1) @ value).reshape(rows, 1, heads, -1)
    keys, values = prefix
    early = torch.einsum("rhqd,htd->rhqt", queries, keys)
    weights = torch.cat([early, scores], -1).softmax(-1)
    early, own = weights.split([keys.size(1), key.size(2)], -1)
    mixed: torch.Tensor = torch.einsum("rhqt,htd->rhqd", early, values) + own @ value
    return mixed.reshape(rows, 1, heads, -1)


def _in_blocks(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, scale: float
) -> torch.Tensor:
    """Neighbours in a tree have few ancestors between them, so each block gets only those."""
    outputs = []
    for queries, part in zip(query.split(_BLOCK, 2), mask.split(_BLOCK, 2), strict=True):
        seen = part.flatten(0, 2).any(0).nonzero()[:, 0]
        keys, values = key.index_select(2, seen), value.index_select(2, seen)
        outputs.append(_grouped(queries, keys, values, part.index_select(3, seen), scale))
    return torch.cat(outputs, 1)
