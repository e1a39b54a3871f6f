"""Write a model as a folder that plain transformers loads."""

from pathlib import Path

from ares_core.roles.interfaces import Checkpoints
from ares_core.roles.local.loading import load_merged, load_tokenizer
from ares_core.roles.local.reward import settle_padding
from ares_core.roles.weights import Head, Weights


def export_model(config: Weights, head: Head, checkpoints: Checkpoints, folder: Path) -> None:
    model, tokenizer = load_merged(config, head, checkpoints), load_tokenizer(config)
    if head == "classifier":
        settle_padding(model, tokenizer)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
