"""Attention that never copies keys once per query head, and skips what no token can see."""

from functools import lru_cache
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from ares_core.roles.local.pages import Step
from ares_core.roles.local.prefix_tree import allows_tree

_NAME = "grouped_sdpa"
_BLOCK = 64


def use_grouped_attention(model: PreTrainedModel) -> None:
    if model.config._attn_implementation == "sdpa" and model.is_backend_compatible():
        AttentionInterface.register(_NAME, _attend)
        AttentionMaskInterface.register(_NAME, sdpa_mask)
        model.set_attn_implementation(_NAME)


def trim_deberta(model: Any) -> None:
    """Each layer works on all 512 relative positions, and a short text has few.

    Of the last layer's outputs, only the first token's is read.
    """

    def trim(layer: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        table = named["rel_embeddings"]
        middle = len(table) // 2
        span = layer.pos_ebd_size = min(arguments[0].size(1), middle)
        named["rel_embeddings"] = table[middle - span : middle + span]

    if model.config.model_type == "deberta-v2":
        for layer in model.modules():
            if hasattr(layer, "pos_ebd_size"):
                layer.register_forward_pre_hook(trim, with_kwargs=True)
        last = model.base_model.encoder.layer[-1].attention
        last.register_forward_hook(lambda _, given, found: (found[0][:, :1], *found[1:]))


def takes_pages(model: PreTrainedModel) -> bool:
    """Whether a step of decoding can be given a `Step`, in place of a cache."""
    return model.config._attn_implementation == _NAME and allows_tree(model)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    step: Step | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    rows, _, length, size = query.shape
    mask, scale = attention_mask, kwargs.get("scaling") or size**-0.5
    if step:
        with torch.autocast(query.device.type, enabled=False):
            own = (states[:, :, 0] for states in (query * scale, key, value))
            return step.attend(module.layer_idx, *own)[:, None], None
    if kwargs.get("position_bias") is None and not kwargs.get("dropout"):
        if mask is not None and mask.dtype == torch.bool and query.is_cpu and rows == 1:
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
    grouped = query.reshape(rows, key.size(1), -1, size)
    output = scaled_dot_product_attention(grouped, key, value, mask, scale=scale)
    return output.reshape(rows, heads, length, -1).transpose(1, 2)


def _in_blocks(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, scale: float
) -> torch.Tensor:
    blocks = _blocks(mask, query.size(1) // key.size(1), query.dtype)
    outputs = [
        _grouped(queries, key.index_select(2, seen), value.index_select(2, seen), part, scale)
        for queries, (seen, part) in zip(query.split(_BLOCK, 2), blocks, strict=True)
    ]
    return torch.cat(outputs, 1)


@lru_cache(maxsize=1)
def _blocks(
    mask: torch.Tensor, group: int, dtype: torch.dtype
) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Neighbours in a tree have few ancestors between them, so each block gets only those."""
    blocks = []
    for part in mask.split(_BLOCK, 2):
        seen = part.flatten(0, 2).any(0).nonzero()[:, 0]
        bias = torch.where(part.index_select(3, seen), 0, -torch.inf).to(dtype)
        blocks.append((seen, bias.repeat(1, 1, group, 1)))
    return blocks
