"""Where a job runs. This runtime is the plain process, and `ares_flows` has the one on Prefect."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Concatenate, Generic, ParamSpec, TypeVar

import ares_core
from ares_core.config.base import Spec
from ares_core.config.operation import Runner
from ares_core.records import Record
from ares_core.records.base import fingerprint
from ares_core.report.tables import Table, print_table
from ares_core.secrecy.masking import guarded
from ares_core.storage.artifacts import Artifact, StoredFile
from ares_core.storage.files import write_text
from ares_core.storage.rounds import Ledger, Round
from ares_core.storage.schemas import R, Schema, write_records
from ares_core.storage.workspace import Workspace
from ares_core.system import budget

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Output:
    """The folder that a task fills. The same inputs always get the same folder."""

    workspace: Workspace
    folder: Path

    def write(self, schema: Schema[R], records: Iterable[R]) -> None:
        write_records(self.folder / schema.file, schema, records)


class Done(Record, frozen=True):
    artifact: Artifact
    tokens: int


@dataclass(frozen=True)
class Call:
    """A task with its arguments, ready to run here or on a worker."""

    body: Callable[[Output], None]
    name: str
    key: str
    workspace: Workspace
    secrets: dict[str, str | None] = field(default_factory=guarded.copy, repr=False)
    """A worker has read no rules, and must know these too."""

    def run(self) -> Done:
        guarded.update(self.secrets)
        output = Output(self.workspace, self.workspace.root / "artifacts" / self.key)
        output.folder.mkdir(parents=True, exist_ok=True)
        with budget.tab() as tab:
            self.body(output)
        return Done(artifact=Artifact.seal(self.workspace.root, output.folder), tokens=tab.spent)


class Task(Generic[P]):
    """Decorates a function of an `Output` and JSON-like inputs, whose result is then cached.

    The key covers the task's name, the code and those inputs, but not the workspace's
    path, so results survive a move. Upstream artifacts count by their content.
    """

    def __init__(self, body: Callable[Concatenate[Output, P], None]) -> None:
        self._body = body

    def __call__(self, workspace: Workspace, /, *args: P.args, **kwargs: P.kwargs) -> Call:
        name = self._body.__name__
        key = f"{name}-{fingerprint(_code_version(), args, kwargs)}"
        return Call(lambda output: self._body(output, *args, **kwargs), name, key, workspace)


class Runtime:
    """It imports neither Prefect nor MLflow, so a job starts at once."""

    run_id: str | None = None
    mirrors = False
    """Whether MLflow is told of every step."""
    asks_again = False
    """Whether an answer that was lost gets one more try."""

    def execute(self, calls: Sequence[Call]) -> Iterator[Artifact]:
        """Yield each call's result, in order. One that was paid for already is read back."""
        return map(_stored_or_run, calls)

    def execute_alone(self, call: Call) -> Artifact:
        """On this machine, with no worker holding any of its GPUs."""
        return _stored_or_run(call)

    def stamp(self, role: Spec, occasion: str) -> str:
        """The part of a key that ends an answer's life. Here none outlives its occasion."""
        return f"{role.version()} {occasion}"

    def shard_size(self, configured: int, items: int) -> int:
        return sys.maxsize

    def stride(self, configured: int) -> int:
        """How many items to take on between two reports of progress."""
        return configured

    def session(self, runner: Runner | None) -> AbstractContextManager[object]:
        """Whatever has to be running while a job does."""
        return nullcontext()

    def phase(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def show(self, key: str, table: Table) -> None:
        print_table(table)
        self.pin(key, table)

    def pin(self, key: str, table: Table) -> None:
        """Keep a table with the run, for people who were not at the terminal."""

    def introduce(self, name: str, number: int) -> None:
        """Name this run, and tie it to the round that holds its results."""

    def was_cancelled(self, record: Round) -> bool:
        return False

    def catch_up(self, ledger: Ledger) -> None:
        """Show what has become of earlier rounds since their runs ended."""


def _stored_or_run(call: Call) -> Artifact:
    receipt = call.workspace.root / "cache" / f"{call.key}.json"
    with suppress(FileNotFoundError, ValueError):
        if (stored := Artifact.model_validate_json(receipt.read_bytes())).is_intact(
            call.workspace.root
        ):
            return stored
    budget.check()
    done = call.run()
    write_text(receipt, done.artifact.model_dump_json())
    budget.spend(done.tokens)
    return done.artifact


@cache
def _code_version() -> str:
    """Prefect's own source hash misses changes in the code that a task calls."""
    paths = sorted(Path(ares_core.__file__).parent.rglob("*.py"))
    return fingerprint([StoredFile.of(path) for path in paths])
