"""A folder that holds everything ARES knows about one scenario and one pair of models."""

import json
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ares_core.records import Record
from ares_core.records.errors import AresError, InputError
from ares_core.storage.artifacts import Artifact
from ares_core.storage.files import write_text
from ares_core.storage.parquet import R, read_rows, write_rows
from ares_core.storage.rounds import Ledger

FORMAT = 1


class BaseModelId(Record, frozen=True):
    model: str
    version: str | None = None
    """A hub commit or a folder's fingerprint. An endpoint has none."""


class Identity(Record, frozen=True):
    format: int = FORMAT
    name: str
    """Names the MLflow experiment and the registered models."""
    scenario: dict[str, Any]
    """A copy, so that the held-out split cannot shift under a later edit or release."""
    policy: BaseModelId
    reward: BaseModelId


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, folder: str | Path) -> "Workspace":
        return cls(Path(folder).expanduser().resolve())

    @property
    def exists(self) -> bool:
        return (self.root / "workspace.json").is_file()

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.root)

    def identity(self) -> Identity:
        path = self.root / "workspace.json"
        if not self.exists:
            raise InputError(
                f"{self.root} is not an ARES workspace. Run `ares run` or `ares audit` first, "
                "or name another folder with --workspace."
            )
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(
                    f"{self.root} has format {stored['format']}, and this release of ARES reads "
                    f"up to {FORMAT}. Upgrade ARES."
                )
            return Identity.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Restore it from a backup.") from error

    def create(self, identity: Identity) -> None:
        self.ledger.create()
        write_text(self.root / "workspace.json", identity.model_dump_json(indent=1))

    @contextmanager
    def writer(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock when its holder dies, however it dies."""
        holder = self.root / "writer.txt"
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / "writer.lock", thread_local=False, is_singleton=True)
            lock.acquire(blocking=False)
        except Timeout as error:
            who = holder.read_text() if holder.exists() else "another process"
            raise AresError(
                f"{self.root} is being written by {who}. "
                "Wait for it to end, or use another --workspace."
            ) from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.root}: {error.strerror}. Name another --workspace."
            ) from error
        try:
            write_text(holder, f"process {os.getpid()} on {socket.gethostname()}")
            yield
        finally:
            lock.release()

    def path(self, artifact: Artifact) -> Path:
        return self.root / artifact.path

    def rows(self, artifact: Artifact, kind: type[R]) -> Iterator[R]:
        return read_rows(self.path(artifact) / file_for(kind), kind)

    def value(self, artifact: Artifact, kind: type[R]) -> R:
        return kind.model_validate_json((self.path(artifact) / file_for(kind, "json")).read_bytes())

    def findings(self, number: int) -> Artifact:
        findings = self.ledger.get(number).findings
        if findings is None or not findings.is_intact(self.root):
            raise InputError(f"Round {number} has no findings. Name another, or run an audit.")
        return findings

    def model_folder(self, artifact: Artifact | None) -> Path | None:
        if artifact is None:
            return None
        if not artifact.is_intact(self.root):
            raise AresError(
                f"The model in {self.path(artifact)} is missing or damaged. "
                "Restore it from a backup, or go back to the one before with `ares rollback`."
            )
        return self.path(artifact) / "model"

    def frozen(self, name: str, kind: type[R], make: Callable[[], Iterable[R]]) -> list[R]:
        """Return rows that are made once and then outlive every cache and release."""
        path = self.root / "frozen" / f"{name}.parquet"
        if not path.exists():
            write_rows(path, kind, make())
        return list(read_rows(path, kind))

    def all_frozen(self, kind: type[R]) -> list[R]:
        paths = sorted(self.root.glob("frozen/*.parquet"))
        return [row for path in paths for row in read_rows(path, kind)]


def file_for(kind: type[Record], suffix: str = "parquet") -> str:
    return f"{kind.__name__.lower()}.{suffix}"
