"""Which parts of a model a repair may change."""

import math
import re
from typing import Any

import torch
from peft import LoraConfig

from ares_core.config.phases import Lora
from ares_core.roles.weights import Head

_USUAL = ("q_proj", "k_proj", "v_proj", "o_proj", "down_proj")


def linear_names(model: Any) -> list[str]:
    """Of the language model's layers. The experts of a mixture are fused, and none of these."""
    named = _language_model(model).named_modules()
    return sorted({name.rpartition(".")[2] for name, m in named if isinstance(m, torch.nn.Linear)})


def towers(model: Any) -> dict[str, torch.nn.Module]:
    """The parts for images or sound. Text never reaches them, so they would get no gradient."""
    language_model = _language_model(model)
    if language_model is model.base_model:
        return {}
    return {
        name: part for name, part in model.base_model.named_children() if part is not language_model
    }


def adapter_for(model: Any, head: Head, lora: Lora) -> LoraConfig:
    layers, present = model.config.get_text_config().num_hidden_layers, linear_names(model)
    unreached = "|".join(map(re.escape, towers(model)))
    return LoraConfig(
        task_type="CAUSAL_LM" if head == "chat" else "SEQ_CLS",
        r=lora.rank,
        lora_alpha=2 * lora.rank,
        target_modules=list(
            lora.modules or [name for name in _USUAL if name in present] or present
        ),
        exclude_modules=rf".*\b({unreached})\..*" if unreached else None,
        layers_to_transform=list(range(layers - math.ceil(layers * lora.top_layers), layers)),
    )


def _language_model(model: Any) -> Any:
    is_composite = model.config.get_text_config() is not model.config
    return model.get_decoder() if is_composite else model.base_model
