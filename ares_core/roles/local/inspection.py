"""Find out whether a model suits its role, without loading its weights."""

import hashlib
from pathlib import Path
from typing import Any

import psutil
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel

from ares_core.config.phases import Lora
from ares_core.records.base import fingerprint
from ares_core.records.errors import InputError
from ares_core.roles.local.loading import (
    beneath,
    load_architecture,
    load_tokenizer,
    pick_device,
    pick_dtype,
)
from ares_core.roles.rendering import ChatTemplate
from ares_core.roles.weights import Head, Weights

_SAMPLED_BYTES = 2**20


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


def device_memory(config: Weights) -> int:
    if pick_device(config).type == "cuda":
        return int(torch.cuda.get_device_properties(0).total_memory)
    return int(psutil.virtual_memory().total)


def weight_bytes(config: Weights) -> int:
    parameters: int = _skeleton(load_architecture(config)).num_parameters()
    return parameters * pick_dtype(config).itemsize


def check_lora(role: str, config: Weights, lora: Lora) -> None:
    modules = _skeleton(load_architecture(config)).named_modules()
    linear = {name.rpartition(".")[2] for name, m in modules if isinstance(m, torch.nn.Linear)}
    if unknown := [name for name in lora.modules if name not in linear]:
        raise InputError(
            f"{role}_repair.lora.modules names {unknown[0]}, which the model lacks. "
            f"Choose from {', '.join(sorted(linear))}, or set lora to null."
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
