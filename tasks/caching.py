"""Run the engine's calls as cached Prefect tasks, here or on Ray's workers."""

import shutil
from collections.abc import Callable
from typing import Any

from prefect import Task
from prefect.task_runners import TaskRunner

from ares_core.engine.runtime import Call, Done
from ares_core.records.errors import discreetly
from ares_core.storage.artifacts import Artifact
from ares_core.system import budget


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
