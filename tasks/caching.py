"""Run the engine's calls as cached Prefect tasks, here or on Ray's workers."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from prefect import Task
from prefect.settings import get_current_settings
from prefect.task_runners import TaskRunner

from ares_core.config.operation import Runner
from ares_core.engine.runtime import Call, Done
from ares_core.records.errors import discreetly
from ares_core.storage.artifacts import Artifact
from ares_core.system import budget
from ares_core.system.environment import overridden


def run_here(call: Call) -> Artifact:
    budget.check()
    return _checked(call, _task(call)(call, return_state=True))


def submit(call: Call, runner: TaskRunner[Any]) -> Callable[[], Artifact]:
    """Start on a task runner, and return a function that waits for the result."""
    budget.check()
    future = runner.submit(_task(call), {"call": call})

    def wait() -> Artifact:
        future.wait()
        return _checked(call, future.state)

    return wait


def _checked(call: Call, state: Any) -> Artifact:
    """Prefect vouches for a cached reference, but not for the files behind it."""
    done = Done.model_validate(state.result())
    if state.name == "Cached":
        if done.artifact.is_intact(call.workspace.root):
            return done.artifact
        shutil.rmtree(call.workspace.path(done.artifact), ignore_errors=True)
        done = Done.model_validate(_task(call, refresh=True)(call))
    budget.spend(done.tokens)
    return done.artifact


def _task(call: Call, *, refresh: bool = False) -> Any:
    return Task(
        _execute,
        name=call.name,
        cache_key_fn=lambda context, parameters: call.key,
        refresh_cache=refresh,
        persist_result=True,
        result_serializer="json",
        result_storage=call.workspace.root / "cache",
    )


def _execute(call: Any) -> dict[str, Any]:
    with discreetly():
        done: Done = call.run()
    return done.model_dump(mode="json")


@contextmanager
def ray_workers(config: Runner) -> Iterator[TaskRunner[Any]]:
    with ExitStack() as stack:
        options = {} if config.address else stack.enter_context(_loopback_cluster(config))
        from prefect_ray import RayTaskRunner
        from prefect_ray.context import remote_options

        # Ray would end a worker after each task on a GPU, and its loaded models with it.
        stack.enter_context(remote_options(num_cpus=1, num_gpus=config.gpus, max_calls=0))
        yield stack.enter_context(
            RayTaskRunner(config.address, {"log_to_driver": False, **options})
        )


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
