"""Open the back end that a block of settings names. Heavy libraries load only when used."""

import gc
import sys
from functools import lru_cache
from pathlib import Path

from ares_core.config.roles import ModelConfig
from ares_core.interfaces import ChatModel, RewardModel


@lru_cache(maxsize=3)
def open_chat(config: ModelConfig, repaired: Path | None = None) -> ChatModel:
    from ares_core.backends.local.chat import LocalChat

    return LocalChat(config, repaired)


@lru_cache(maxsize=1)
def open_reward(config: ModelConfig, repaired: Path | None = None) -> RewardModel:
    from ares_core.backends.local.reward import LocalClassifier

    return LocalClassifier(config, repaired)


def release() -> None:
    """Hand back the memory of every open model, before a phase that needs it."""
    open_chat.cache_clear()
    open_reward.cache_clear()
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
