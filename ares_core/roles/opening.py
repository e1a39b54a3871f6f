"""Open the back end that a block of settings names. Heavy libraries load only when used."""

import gc
import sys
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ares_core.config.roles import (
    Decoding,
    Endpoint,
    LocalWeights,
    ModelConfig,
    TransformersModel,
    VllmModel,
)
from ares_core.records import Reply
from ares_core.records.seeds import fingerprint
from ares_core.roles.interfaces import ChatModel, Request, RewardModel
from ares_core.system import budget
from ares_core.system.heap import trim_heap

if TYPE_CHECKING:
    from ares_core.roles.local.reward import LocalClassifier

T = TypeVar("T")

_ROLES = 4
_open: OrderedDict[str, Any] = OrderedDict()


@dataclass(frozen=True, slots=True)
class _Metered:
    model: ChatModel

    def reply(
        self,
        requests: Sequence[Request],
        sampling: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        replies = self.model.reply(requests, sampling, schema) if requests else []
        budget.spend(sum(reply.tokens for reply in replies))
        return replies


def open_chat(config: ModelConfig, repaired: Path | None = None) -> ChatModel:
    match config:
        case TransformersModel():
            from ares_core.roles.local.chat import LocalChat

            return _Metered(_kept(LocalChat, config, repaired))
        case VllmModel():
            from ares_core.roles.vllm import VllmChat

            return _Metered(_kept(VllmChat, config, repaired))
        case Endpoint():
            from ares_core.roles.endpoint import EndpointChat

            return _Metered(_kept(EndpointChat, config))


def open_reward(config: ModelConfig, repaired: Path | None = None) -> RewardModel:
    match config:
        case TransformersModel():
            return open_classifier(config, repaired)
        case VllmModel():
            from ares_core.roles.vllm import VllmReward

            return _kept(VllmReward, config, repaired)
        case Endpoint():
            from ares_core.roles.endpoint import EndpointReward

            return _kept(EndpointReward, config)


def open_classifier(config: LocalWeights, repaired: Path | None = None) -> "LocalClassifier":
    from ares_core.roles.local.reward import LocalClassifier

    return _kept(LocalClassifier, config, repaired)


def release(keep: int = 0) -> None:
    """Hand back the memory of all but the models used last."""
    while len(_open) > keep:
        getattr(_open.popitem(last=False)[1], "close", lambda: None)()
    gc.collect()
    trim_heap()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _kept(backend: Callable[..., T], *arguments: Any) -> T:
    """Keep one model per role open between tasks, so that each loads once."""
    key = fingerprint(backend.__name__, arguments)
    if key not in _open:
        release(keep=_ROLES - 1)
        _open[key] = backend(*arguments)
    _open.move_to_end(key)
    opened: T = _open[key]
    return opened
