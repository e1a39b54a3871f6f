"""Ray's workers, which keep their models loaded from one task to the next."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from prefect.settings import get_current_settings
from prefect.task_runners import TaskRunner

from ares_core.config.operation import Runner
from ares_core.engine.runtime import Call
from ares_core.storage.artifacts import Artifact
from ares_core.system.environment import overridden
from ares_tasks.caching import submit


class RayWorkers:
    """They start at the first task. Closing ends their processes, and so frees their GPUs."""

    def __init__(self, config: Runner) -> None:
        self._config, self.count = config, config.workers or 1
        self._stack = ExitStack()
        self._runner: TaskRunner[Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Prefect sends each task its flow, which refers to this."""
        return RayWorkers, (self._config,)

    def submit(self, call: Call) -> Callable[[], Artifact]:
        self._runner = self._runner or self._start()
        from prefect_ray.context import remote_options

        # Ray would end a worker after each task on a GPU, and its loaded models with it.
        with remote_options(num_cpus=1, num_gpus=self._config.gpus or 0, max_calls=0):
            return submit(call, self._runner)

    def close(self) -> None:
        self._runner = None
        self._stack.close()

    def _start(self) -> TaskRunner[Any]:
        address, enter = self._config.address, self._stack.enter_context
        options = {} if address else enter(_loopback_cluster(self.count))
        from prefect_ray import RayTaskRunner

        runner: TaskRunner[Any] = RayTaskRunner(address, {"log_to_driver": False, **options})
        return enter(runner)


@contextmanager
def _loopback_cluster(workers: int) -> Iterator[dict[str, Any]]:
    """Yield the arguments for a Ray that talks to nothing beyond this machine."""
    from huggingface_hub.constants import HF_HOME

    environment = {
        "HOME": _home().name,
        "HF_HOME": HF_HOME,
        "OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // workers)),
        "PREFECT_API_URL": get_current_settings().api.url or "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    with overridden(environment):
        yield {
            "address": "local",
            "num_cpus": workers,
            "include_dashboard": False,
            "_node_ip_address": "127.0.0.1",
        }


@cache
def _home() -> TemporaryDirectory[str]:
    """Ray asks cloud metadata addresses where it runs, unless its home holds a cluster config.

    It also keeps a token there, which must be the same for every cluster that a process starts.
    """
    home = TemporaryDirectory(prefix="ares-ray-")
    Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
    return home
