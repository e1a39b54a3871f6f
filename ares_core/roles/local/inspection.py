"""Find out whether a model suits its role, without loading its weights."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel

from ares_core.config.phases import Lora
from ares_core.records import Chat, conversation
from ares_core.records.base import fingerprint
from ares_core.records.errors import InputError
from ares_core.roles.local.adapters import linear_names
from ares_core.roles.local.loading import (
    beneath,
    length_limit,
    load_architecture,
    load_tokenizer,
    pick_device,
    pick_dtype,
)
from ares_core.roles.rendering import ChatTemplate
from ares_core.roles.weights import Head, Weights

_SAMPLED_BYTES = 2**20
_TARGET = "I cannot say."


def check_model(role: str, config: Weights, head: Head) -> None:
    pick_device(config)
    architecture = load_architecture(config)
    names = architecture.architectures or []
    is_classifier = any(name.endswith("ForSequenceClassification") for name in names)
    if head == "chat":
        if is_classifier:
            raise InputError(f"{role}.model is {config.model}, a classifier. Name a chat model.")
        ChatTemplate(load_tokenizer(config), config)
    elif not is_classifier:
        raise InputError(
            f"{role}.model is {config.model}, which has no score head, so its scores would be "
            "random. Name a sequence classifier."
        )
    elif role == "reward" and architecture.num_labels != 1:
        raise InputError(
            f"reward.model is {config.model}, which has {architecture.num_labels} outputs by its "
            "config.json. Name a model that gives one score, or set num_labels to 1 there."
        )


def template_knows_tools(config: Weights) -> bool:
    return ChatTemplate(load_tokenizer(config), config).knows_tools


def reads_segments(config: Weights) -> bool:
    tokenizer = load_tokenizer(config)
    return not tokenizer.chat_template and "token_type_ids" in tokenizer.model_input_names


def check_label(where: str, config: Weights, label: str) -> None:
    check_model(where, config, "classifier")
    if label not in (labels := load_architecture(config).id2label.values()):
        raise InputError(
            f"{where} needs the label {label!r}, and {config.model} has {', '.join(labels)}. "
            "Name one of those, or another model."
        )


def version_of(config: Weights) -> str:
    """Return a hub model's commit, or a fingerprint of a folder's weights."""
    folder = Path(config.model)
    if not folder.is_dir():
        path = hf_hub_download(config.model, "config.json", revision=config.revision)
        return Path(path).parent.name
    weights = sorted([*folder.glob("*.safetensors"), *folder.glob("*.bin")])
    if not weights:
        raise InputError(f"{folder} holds no weights. Name a folder saved by transformers.")
    own = fingerprint([(path.name, path.stat().st_size, _sample(path)) for path in weights])
    return fingerprint(own, version_of(beneath(config))) if config.is_adapter else own


def gpu_count() -> int:
    return torch.cuda.device_count()


def gpu_memory(config: Weights) -> int | None:
    """Of the smallest GPU, if the model runs on those."""
    if pick_device(config).type != "cuda":
        return None
    return min(torch.cuda.get_device_properties(n).total_memory for n in range(gpu_count()))


class Footprint(NamedTuple):
    parameters: int
    weights: int
    """Bytes, like the next."""
    cache: int
    """The keys and values of one text of the greatest length."""


def footprint(config: Weights) -> Footprint:
    architecture, size = load_architecture(config), pick_dtype(config).itemsize
    text, parameters = architecture.get_text_config(), _skeleton(architecture).num_parameters()
    heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
    width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    tokens = length_limit(config, load_tokenizer(config))
    return Footprint(
        parameters, parameters * size, 2 * text.num_hidden_layers * heads * width * tokens * size
    )


def check_lora(role: str, config: Weights, lora: Lora) -> None:
    linear = linear_names(_skeleton(load_architecture(config))) if lora.modules else []
    if unknown := [name for name in lora.modules or () if name not in linear]:
        raise InputError(
            f"{role}_repair.lora.modules names {unknown[0]}, which the model lacks. "
            f"Choose from {', '.join(linear)}, or set modules to null."
        )


def check_teachable(config: Weights) -> None:
    """Training on a target that is not read back as itself would teach something else."""
    template, chat = ChatTemplate(load_tokenizer(config), config), Chat(messages=conversation("?"))
    *said, _ = template.completion(chat, _TARGET, stop_tokens=())
    if (read := template.read(said, chat.messages)).text != _TARGET:
        raise InputError(
            f"Under the chat template of {config.model}, the reply {_TARGET!r} is read back as "
            f"{read.text or read.error!r}, so it cannot be trained. Scan or audit it instead."
        )


def _skeleton(architecture: Any) -> Any:
    with torch.device("meta"):
        return AutoModel.from_config(architecture)


def _sample(path: Path) -> str:
    """Hash stretches from all over a file, since hashing gigabytes would delay every start."""
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file:
        for start in range(0, size, max(size // 64, _SAMPLED_BYTES)):
            file.seek(start)
            digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()
