"""Keep one model per role open between tasks, so that each loads once."""

import gc
import sys
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

from ares_core.records.seeds import fingerprint
from ares_core.system.heap import trim_heap

T = TypeVar("T")

_ROLES = 4
_open: OrderedDict[str, Any] = OrderedDict()


def kept(identity: object, load: Callable[[], T]) -> T:
    key = fingerprint(identity)
    if key not in _open:
        if len(_open) >= _ROLES:
            release(keep=_ROLES - 1)
        _open[key] = load()
    _open.move_to_end(key)
    opened: T = _open[key]
    return opened


def release(keep: int = 0) -> None:
    """Hand back the memory of all but the models used last."""
    while len(_open) > keep:
        getattr(_open.popitem(last=False)[1], "close", lambda: None)()
    gc.collect()
    trim_heap()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
