"""Load a base model, and whatever a repair made of it."""

import json
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers
from peft import PeftModel
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
)

from ares_core.records.errors import InputError, first_line
from ares_core.roles.interfaces import Checkpoints
from ares_core.roles.local.attention import trim_deberta, use_grouped_attention
from ares_core.roles.local.halved import can_halve, use_halved_weights
from ares_core.roles.local.onednn import use_onednn
from ares_core.roles.weights import Head, LocalWeights, Weights
from ares_core.system.environment import keep_heap, trim_heap

W = TypeVar("W", bound=Weights)


def pick_device(config: Weights) -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    wanted = config.device if isinstance(config, LocalWeights) else "auto"
    if wanted == "auto":
        return torch.device(next(name for name, present in available.items() if present))
    if not available[wanted]:
        raise InputError(f"{config.model} is set to device {wanted}, which is absent. Use auto.")
    return torch.device(wanted)


def pick_dtype(config: Weights) -> torch.dtype:
    if config.dtype in ("auto", "mixed"):
        fast = pick_device(config).type == "cuda" and torch.cuda.is_bf16_supported()
        return torch.bfloat16 if fast else torch.float32
    return torch.bfloat16 if config.dtype == "bfloat16" else torch.float32


def beneath(config: W) -> W:
    """The model that a user's adapter was trained on. Any other model is its own base."""
    if not config.is_adapter:
        return config
    try:
        adapter = json.loads(Path(config.model, "adapter_config.json").read_bytes())
        base = {"model": adapter["base_model_name_or_path"], "revision": adapter.get("revision")}
        return config.model_validate(dict(config) | base)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{config.model} is an adapter, and its adapter_config.json names no base model. "
            "Set base_model_name_or_path there."
        ) from error


def load_architecture(config: Weights) -> Any:
    return _from_pretrained(AutoConfig, beneath(config))


def load_tokenizer(config: Weights) -> Any:
    has_own = Path(config.model, "tokenizer_config.json").is_file()
    tokenizer = _from_pretrained(AutoTokenizer, config if has_own else beneath(config))
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def length_limit(config: Weights, tokenizer: Any) -> int:
    positions = getattr(load_architecture(config).get_text_config(), "max_position_embeddings", 0)
    limits: list[int | None] = [config.max_length, positions, tokenizer.model_max_length]
    return min(filter(None, limits))


def take_apart(config: W, checkpoints: Checkpoints) -> tuple[W, Path | None]:
    """Return the whole weights to load, and the adapter to put on them."""
    adapter = None
    for folder in checkpoints:
        if (folder / "adapter_config.json").exists():
            adapter = folder
        else:
            config = config.model_copy(update={"model": str(folder), "revision": None})
    return config, adapter


def load_trainable(config: Weights, head: Head, checkpoints: Checkpoints) -> Any:
    """Load the model on the CPU. An adapter stays apart from its base, ready to go on training."""
    auto = AutoModelForCausalLM if head == "chat" else AutoModelForSequenceClassification
    source, adapter = take_apart(config, checkpoints)
    # On a GPU, transformers would otherwise swap layers for code that it fetches from the hub.
    model, report = _from_pretrained(
        auto, beneath(source), dtype=pick_dtype(config), use_kernels=False, output_loading_info=True
    )
    if source.is_adapter:
        # Merged, it is the original, on which repairs put an adapter of their own.
        model = PeftModel.from_pretrained(
            model, source.model, torch_device="cpu"
        ).merge_and_unload()
    elif missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{source.model} has no weights for {missing[0]}, which would be left random. "
            f"Name a model that was trained as a {head} model."
        )
    use_onednn(model, pick_device(config), mixed=config.dtype == "mixed")
    if head == "chat":
        use_halved_weights(model, pick_device(config))
    else:
        _widen_head(model)
    _trim_after_first_pass(model.base_model)
    # cuDNN's attention keeps a graph for each shape, and nearly every batch of ours has a new one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    if adapter:
        return PeftModel.from_pretrained(model, adapter, is_trainable=True, torch_device="cpu")
    return model


def load_merged(config: Weights, head: Head, checkpoints: Checkpoints) -> PreTrainedModel:
    """An adapter is merged in float32. Added to bfloat16 weights, much of it is rounded away."""
    model = load_trainable(config, head, checkpoints)
    merged: PreTrainedModel = (
        model.float().merge_and_unload() if isinstance(model, PeftModel) else model
    )
    return merged


def load_for_inference(config: Weights, head: Head, checkpoints: Checkpoints) -> PreTrainedModel:
    """An adapter stays apart wherever the weights are read in 16 bits, which would round it."""
    is_narrow = pick_dtype(config) != torch.float32 or can_halve(pick_device(config))
    model: Any = (load_trainable if is_narrow else load_merged)(config, head, checkpoints)
    model = model.get_base_model() if isinstance(model, PeftModel) else model
    if head == "chat":
        use_grouped_attention(model)
    else:
        trim_deberta(model)
    ready: PreTrainedModel = model.to(pick_device(config)).eval().requires_grad_(False)
    keep_heap()
    return ready


def _trim_after_first_pass(backbone: torch.nn.Module) -> None:
    """That pass lays the weights out anew, and leaves holes in the heap where they were."""

    def trim(*_: object) -> None:
        trim_heap()
        once.remove()

    once = backbone.register_forward_hook(trim)


def _widen_head(model: PreTrainedModel) -> None:
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear) and layer.out_features == model.config.num_labels:
            layer.float().__class__ = _Float32Linear


class _Float32Linear(torch.nn.Linear):
    """In bfloat16, scores from 16 to 32 move in steps of 0.125, and most updates round to none."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def _from_pretrained(auto: Any, config: Weights, **options: Any) -> Any:
    transformers.logging.disable_progress_bar()
    config.check_folder()
    try:
        return auto.from_pretrained(config.model, revision=config.revision, **options)
    except RuntimeError as error:
        if "mismatch" not in str(error):
            raise
        raise InputError(
            f"The weights of {config.model!r} do not have the shapes that its config.json gives. "
            "Check num_labels and id2label there."
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {config.model!r}: {first_line(error)}. "
            "Give a Hugging Face name that you can reach, or a folder saved by transformers."
        ) from error
