"""Hand freed memory back to the system."""

import ctypes
import sys


def trim_heap() -> None:
    """glibc keeps what tensors of ever-changing sizes leave behind: gigabytes, after training."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
