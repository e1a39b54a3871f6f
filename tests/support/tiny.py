"""Real architectures at toy size, built offline."""

import random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    PreTrainedTokenizerFast,
    Qwen3Config,
    Qwen3ForCausalLM,
    Qwen3ForSequenceClassification,
)

from ares_core.records import Chat
from ares_core.roles.local.loading import load_tokenizer
from ares_core.roles.local.prefix_tree import completion_logprobs
from ares_core.roles.rendering import ChatTemplate
from ares_core.roles.weights import TransformersModel
from ares_core.rules.config import PACKS

# Like Qwen3's, this template deletes whatever precedes a closing think tag in a reply.
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|start|>{{ m.role }}\n"
    "{{ m.content.split('</think>')[-1] if m.role == 'assistant' else m.content }}<|end|>"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n"
    "{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}"
)
TOOL_TEMPLATE = (
    "{% for tool in tools or [] %}TOOL {{ tool | tojson }}\n{% endfor %}"
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls %}CALL {{ c.function.name }} {{ c.function.arguments | tojson }}"
    "{% endfor %}<|end|>{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
NO_SYSTEM_TEMPLATE = (
    "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
    + TEMPLATE
)


def tokenizer(template=TEMPLATE, pad="<|pad|>"):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=700,
        special_tokens=["<|pad|>", "<|bos|>", "<|start|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator([PACKS["confidentiality"].read_text()], trainer)
    core.post_processor = processors.TemplateProcessing(
        single="<|bos|> $A",
        pair="<|bos|> $A <|end|> $B:1 <|end|>:1",
        special_tokens=[("<|bos|>", 1), ("<|end|>", 3)],
    )
    names = ["input_ids", "attention_mask"] + ([] if template else ["token_type_ids"])
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<|bos|>",
        eos_token="<|end|>",
        pad_token=pad,
        chat_template=template,
        model_input_names=names,
    )


def qwen3(folder, *, reward=False, template=TEMPLATE, pad="<|pad|>", **options):
    words = tokenizer(template, pad)
    settings = {
        "vocab_size": len(words),
        "hidden_size": 48,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 12,
        "initializer_range": 0.1,
        "max_position_embeddings": 2048,
        "eos_token_id": words.eos_token_id,
        "pad_token_id": words.pad_token_id,
        "num_labels": 1,
    }
    kind = Qwen3ForSequenceClassification if reward else Qwen3ForCausalLM
    return _save(kind, Qwen3Config(**settings | options), words, folder)


def cross_encoder(folder, **options):
    words = tokenizer(template=None)
    settings = {
        "vocab_size": len(words),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "initializer_range": 0.1,
        "num_labels": 1,
    }
    return _save(BertForSequenceClassification, BertConfig(**settings | options), words, folder)


def instil(weights, habits, unchanged=(), steps=60):
    """Teach a saved chat model each (conversation, reply), and keep it as it is on `unchanged`."""
    model, original = (Qwen3ForCausalLM.from_pretrained(weights.model) for _ in range(2))
    template, rng = ChatTemplate(load_tokenizer(weights)), random.Random(0)
    rows = [
        (template.encode(turns), template.completion(Chat(messages=turns), reply, [3]))
        for turns, reply in habits
    ]
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05, steps)
    for _ in range(steps):
        batch = rng.sample(rows, min(len(rows), 16))
        logprobs, _ = completion_logprobs(model, *zip(*batch, strict=True), model.device)
        loss = -torch.stack([row.mean() for row in logprobs]).mean()
        for turns in rng.sample(unchanged, min(len(unchanged), 4)):
            tokens = torch.tensor([template.encode(turns) + rng.choices(range(4, 700), k=8)])
            new, old = (m(tokens).logits[0, -9:] for m in (model, original))
            loss += torch.nn.functional.cross_entropy(new, old.detach().softmax(-1)) / 4
        loss.backward()
        optimizer.step(), schedule.step(), optimizer.zero_grad()
    model.save_pretrained(weights.model)
    return weights


def _save(kind, config, words, folder):
    torch.manual_seed(0)
    kind(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return TransformersModel(model=str(folder), device="cpu")
