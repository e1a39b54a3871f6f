"""Where shards run: here, one after another, or on Ray."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from prefect.settings import get_current_settings

from ares_core.config.operation import Runner
from ares_core.storage.artifacts import Artifact
from ares_core.system.environment import overridden
from ares_tasks.caching import Call

T = TypeVar("T")

_ray: ContextVar[Any] = ContextVar("ray", default=None)


def shards(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def stride(shard_size: int) -> int:
    """How many items to take on at once: one shard's, for the sake of progress, or all for Ray."""
    return sys.maxsize if _ray.get() else shard_size


def run_shards(calls: Sequence[Call]) -> Iterator[Artifact]:
    """Yield the result of each call, in order."""
    if runner := _ray.get():
        waits = [call.submit(runner) for call in calls]
        return (wait() for wait in waits)
    return (call.result() for call in calls)


@contextmanager
def workers(config: Runner) -> Iterator[None]:
    if config.backend == "local":
        yield
        return
    with ExitStack() as stack:
        options = {} if config.address else stack.enter_context(_loopback_cluster(config))
        from prefect_ray import RayTaskRunner
        from prefect_ray.context import remote_options

        # Ray would end a worker after each task on a GPU, and its loaded models with it.
        stack.enter_context(remote_options(num_cpus=1, num_gpus=config.gpus, max_calls=0))
        runner = RayTaskRunner(config.address, {"log_to_driver": False, **options})
        stack.callback(_ray.reset, _ray.set(stack.enter_context(runner)))
        yield


@contextmanager
def _loopback_cluster(config: Runner) -> Iterator[dict[str, Any]]:
    """Yield the arguments for a Ray that talks to nothing beyond this machine.

    Ray asks cloud metadata addresses where it runs, even with usage statistics
    off, unless its home folder holds a cluster config.
    """
    from huggingface_hub.constants import HF_HOME

    with tempfile.TemporaryDirectory(prefix="ares-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {
            "HOME": home,
            "HF_HOME": HF_HOME,
            "OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // config.workers)),
            "PREFECT_API_URL": get_current_settings().api.url or "",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        with overridden(environment):
            yield {
                "address": "local",
                "num_cpus": config.workers,
                "include_dashboard": False,
                "_node_ip_address": "127.0.0.1",
            }
