"""Turn a function that fills a folder into a cached Prefect task."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec

from prefect import Task
from prefect.task_runners import TaskRunner

import ares_core
from ares_core.records import Record
from ares_core.records.seeds import fingerprint
from ares_core.storage.artifacts import Artifact, StoredFile
from ares_core.storage.parquet import write_records
from ares_core.storage.schemas import R, Schema
from ares_core.storage.workspace import Workspace
from ares_core.system import budget

P = ParamSpec("P")


@dataclass
class Output:
    """The folder that a task fills. The same inputs always get the same folder."""

    workspace: Workspace
    folder: Path

    def write(self, schema: Schema[R], records: Iterable[R]) -> None:
        write_records(self.folder / schema.file, schema, records)


class _Done(Record, frozen=True):
    artifact: Artifact
    tokens: int


@dataclass(frozen=True)
class Call:
    """A task with its arguments, ready to run here or on a worker."""

    body: Callable[[Output], None]
    name: str
    key: str
    workspace: Workspace

    def result(self) -> Artifact:
        budget.check()
        return self._checked(self._task()(self, return_state=True))

    def submit(self, runner: TaskRunner[Any]) -> Callable[[], Artifact]:
        """Start on a task runner, and return a function that waits for the result."""
        budget.check()
        future = runner.submit(self._task(), {"call": self})

        def wait() -> Artifact:
            future.wait()
            return self._checked(future.state)

        return wait

    def _checked(self, state: Any) -> Artifact:
        """Prefect vouches for a cached reference, but not for the files behind it."""
        done = _Done.model_validate(state.result())
        if state.name == "Cached":
            if done.artifact.is_intact(self.workspace.root):
                return done.artifact
            shutil.rmtree(self.workspace.path(done.artifact), ignore_errors=True)
            done = _Done.model_validate(self._task(refresh=True)(self))
        budget.spend(done.tokens)
        return done.artifact

    def _task(self, *, refresh: bool = False) -> Any:
        return Task(
            _execute,
            name=self.name,
            cache_key_fn=lambda context, parameters: self.key,
            refresh_cache=refresh,
            persist_result=True,
            result_serializer="json",
            result_storage=self.workspace.root / "cache",
        )


class CachedTask(Generic[P]):
    """Decorates a function of an `Output` and JSON-like inputs.

    The key covers the task's name, the code and those inputs, but not the workspace's
    path, so results survive a move. Upstream artifacts count by their content.
    """

    def __init__(self, body: Callable[Concatenate[Output, P], None]) -> None:
        self._body = body

    def __call__(self, workspace: Workspace, /, *args: P.args, **kwargs: P.kwargs) -> Artifact:
        return self.call(workspace, *args, **kwargs).result()

    def call(self, workspace: Workspace, /, *args: P.args, **kwargs: P.kwargs) -> Call:
        name = self._body.__name__
        key = f"{name}-{fingerprint(_code_version(), args, kwargs)}"
        return Call(lambda output: self._body(output, *args, **kwargs), name, key, workspace)


def _execute(call: Any) -> dict[str, Any]:
    root = call.workspace.root
    output = Output(call.workspace, root / "artifacts" / call.key)
    output.folder.mkdir(parents=True, exist_ok=True)
    with budget.tab() as tab:
        call.body(output)
    artifact = Artifact.seal(root, output.folder)
    return _Done(artifact=artifact, tokens=tab.spent).model_dump(mode="json")


@cache
def _code_version() -> str:
    """Prefect's own source hash misses changes in the code that a task calls."""
    folders = (Path(ares_core.__file__).parent, Path(__file__).parent)
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return fingerprint([StoredFile.of(path) for path in paths])
