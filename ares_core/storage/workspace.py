"""A folder that holds everything ARES knows about one assistant."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ares_core.records import Record
from ares_core.records.errors import AresError, InputError
from ares_core.storage import format1
from ares_core.storage.artifacts import Artifact, SavedModel
from ares_core.storage.files import Backed, write_text
from ares_core.storage.rounds import UNSCORED, Ledger
from ares_core.storage.schemas import R, Schema, read_records

FORMAT = 2
_UNCHOSEN_MODES = (0o755, 0o775)
"""A folder gets these by default. One that is shared on purpose has others, and keeps them."""


class BusyError(AresError):
    """Another process is the writer."""


class BaseModelId(Record, frozen=True):
    model: str
    version: str | None = None
    """A hub commit or a folder's fingerprint. An endpoint has none."""


class Identity(Record, frozen=True):
    format: int = FORMAT
    name: str
    """Names the MLflow experiment and the registered models."""
    first_rule: str | None = None
    """The rule of everything that was stored in format 1."""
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
        if not self.exists:
            raise InputError(
                f"{self.root} is not an ARES workspace. Run `ares scan` or `ares run` first, "
                "or name another folder with --workspace."
            )
        return Backed(self.root, "workspace.json").read(self._parse)

    def create(self, identity: Identity) -> None:
        self.ledger.create()
        self.save(identity)

    def save(self, identity: Identity) -> None:
        if self.root.stat().st_mode & 0o7777 in _UNCHOSEN_MODES:
            with suppress(PermissionError):
                self.root.chmod(0o700)
        Backed(self.root, "workspace.json").write(identity.model_dump_json(indent=1))

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @contextmanager
    def writer(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock when its holder dies, however it dies."""
        holder, is_new = self.root / "writer.txt", not self.root.exists()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / "writer.lock", thread_local=False, is_singleton=True)
            lock.acquire(blocking=False)
        except Timeout as error:
            who = holder.read_text() if holder.exists() else "another process"
            raise BusyError(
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
            if not self.exists:
                # The start failed, and a mistyped command should leave nothing behind.
                with suppress(OSError):
                    holder.unlink()
                    Path(lock.lock_file).unlink()
                    if is_new:
                        self.root.rmdir()
            lock.release()

    def path(self, artifact: Artifact) -> Path:
        return self.root / artifact.path

    def rows(self, artifact: Artifact, schema: Schema[R]) -> Iterator[R]:
        return self.read(self.path(artifact) / schema.file, schema)

    def read(self, path: Path, schema: Schema[R]) -> Iterator[R]:
        return read_records(path, schema, self.identity().first_rule)

    def repairable(self, number: int) -> Artifact:
        if self.ledger.get(number).kind in UNSCORED:
            raise InputError(f"Round {number} is a scan, which is never trained on. Name an audit.")
        return self.findings(number)

    def findings(self, number: int) -> Artifact:
        findings = self.ledger.get(number).findings
        if findings is None or not findings.is_intact(self.root):
            raise InputError(f"Round {number} has no findings. Name another, or run an audit.")
        return findings

    def checkpoints(self, model: SavedModel | None) -> tuple[Path, ...]:
        layers = model.layers if model else ()
        for layer in layers:
            if not layer.is_intact(self.root):
                raise AresError(
                    f"The model in {self.path(layer)} is missing or damaged. "
                    "Restore it from a backup, or go back to the one before with `ares rollback`."
                )
        return tuple(self.path(layer) / "model" for layer in layers)

    def _parse(self, data: bytes) -> Identity:
        stored = json.loads(data)
        if stored["format"] > FORMAT:
            raise InputError(
                f"{self.root} has format {stored['format']}, and this release of ARES reads "
                f"up to {FORMAT}. Upgrade ARES."
            )
        return Identity.model_validate(
            format1.identity(stored) if stored["format"] == 1 else stored
        )
