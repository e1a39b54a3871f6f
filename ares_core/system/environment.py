"""How this process is set up: what libraries read from the environment, and its heap."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",  # MLflow ignores "1"
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
}

_QUIET = {
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "TOKENIZERS_PARALLELISM": "false",
    "TRANSFORMERS_VERBOSITY": "error",
    "VLLM_LOGGING_LEVEL": "ERROR",
}

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def switch_off_telemetry() -> None:
    _default(_NO_TELEMETRY)


def quieten_libraries() -> None:
    _default(_QUIET)


@contextmanager
def overridden(settings: dict[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(earlier)


def _default(settings: dict[str, str]) -> None:
    for name, value in settings.items():
        os.environ.setdefault(name, value)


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
