"""When garbage is collected, and when glibc hands freed memory back to the system."""

import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def collect_seldom() -> None:
    """At its default pace, the collector takes an eighth of the time that libraries load in."""
    gc.set_threshold(50_000)


def keep_heap() -> None:
    """Keep some freed memory for the next pass, whose tensors would else fault it all in again."""
    _call("mallopt", _M_TRIM_THRESHOLD, 512 * 2**20)
    # Setting one threshold stops glibc from raising the other, so set that to where it would end.
    _call("mallopt", _M_MMAP_THRESHOLD, 32 * 2**20)


def trim_heap() -> None:
    """glibc keeps what tensors of ever-changing sizes leave behind: gigabytes, after training."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
