"""Today's model families as toys: the real architecture, under the real chat template."""

import re
from importlib.resources import files

import torch
import transformers
from tokenizers import AddedToken

from ares_core.roles.weights import TransformersModel
from support import tiny

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "initializer_range": 0.1,
}
EYES = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
FAMILIES = {
    "qwen3": ("qwen3", "qwen3", "<|im_end|>", {}),
    "qwen3-moe": (
        *("qwen3_moe", "qwen3", "<|im_end|>"),
        {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    ),
    "qwen3-thinking": ("qwen3", "qwen3_thinking_2507", "<|im_end|>", {}),
    "r1-distill": ("qwen2", "deepseek_r1_distill", "<\uff5cend\u2581of\u2581sentence\uff5c>", {}),
    "gpt-oss": (
        *("gpt_oss", "gptoss", "<|return|>"),
        {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 16},
    ),
    "gemma3": ("gemma3", "gemma3", "<end_of_turn>", {"sliding_window": 16}),
    "llama": ("llama", "llama3_2", "<|eot_id|>", {}),
}
"""The model type, the template's name among TRL's copies, the stop token, and further sizes."""


def tokenizer(family):
    _, name, stop, _ = FAMILIES[family]
    template = (files("trl") / "chat_templates" / f"{name}.jinja").read_text()
    words = tiny.tokenizer(template)
    special = {*re.findall(r"<\|\w+\|>|<\w+_of_\w+>", template), stop}
    words.add_tokens([AddedToken(token, special=True) for token in sorted(special)], True)
    words.eos_token = stop
    return words


def build(folder, family, *, reward=False):
    kind, _, _, own = FAMILIES[family]
    words = tokenizer(family)
    ids = {"eos_token_id": words.eos_token_id, "pad_token_id": words.pad_token_id}
    settings = SIZES | own | ids | {"vocab_size": len(words) + 1, "bos_token_id": 1}
    if kind == "gemma3":
        settings = ids | {"text_config": settings, "image_token_index": len(words)}
        settings |= {"vision_config": EYES | {"image_size": 16, "patch_size": 4}}
        settings |= {"mm_tokens_per_image": 4}
    config = transformers.AutoConfig.for_model(kind, **settings, num_labels=1)
    auto = "AutoModelForSequenceClassification" if reward else "AutoModelForCausalLM"
    torch.manual_seed(0)
    getattr(transformers, auto).from_config(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return TransformersModel(model=str(folder), device="cpu")
