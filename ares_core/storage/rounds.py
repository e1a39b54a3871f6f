"""The record of each round, and of which round's models are champion."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from ares_core.records import Record
from ares_core.records.errors import AresError, ExitCode, InputError
from ares_core.storage.artifacts import Artifact, Models
from ares_core.storage.files import write_text

RoundKind = Literal["round", "audit", "repair"]
Purpose = RoundKind | Literal["evaluate"]


class Status(StrEnum):
    RUNNING = "running"
    CRASHED = "crashed"
    AUDITED = "audited"
    NOTHING_TO_REPAIR = "nothing_to_repair"
    PASSED = "passed"
    REFUSED = "refused"
    INCONCLUSIVE = "inconclusive"

    @property
    def exit_code(self) -> ExitCode:
        return {
            Status.CRASHED: ExitCode.FAILED,
            Status.REFUSED: ExitCode.REFUSED,
            Status.INCONCLUSIVE: ExitCode.INCONCLUSIVE,
        }.get(self, ExitCode.DONE)


class Round(Record, frozen=True):
    round: int
    kind: RoundKind
    status: Status = Status.RUNNING
    reason: str | None = None
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    finished_at: datetime | None = None
    config: dict[str, Any]
    prefect_run_id: str | None = None
    mlflow_run_id: str | None = None
    tokens: int | None = None
    source: int | None = None
    """For a repair, the round whose findings it used."""
    parent: int
    """The round whose models it started from; 0 for the originals."""
    findings: Artifact | None = None
    pairs: Artifact | None = None
    candidate: Models | None = None


class NotAcceptedError(AresError):
    """Carries a refused or inconclusive round out of its flow, whose state is not a success."""

    def __init__(self, record: Round) -> None:
        super().__init__(record)
        self.record = record

    def __str__(self) -> str:
        return self.record.reason or self.record.status


class Lineage(Record, frozen=True):
    reigning: tuple[int, ...] = ()
    """Promotions not rolled back, oldest first. The last is champion."""
    promoted: tuple[int, ...] = ()
    """Every round that was ever champion."""

    @property
    def champion(self) -> int:
        return self.reigning[-1] if self.reigning else 0

    def promote(self, number: int) -> Self:
        if number == self.champion:
            return self
        promoted = tuple(sorted({*self.promoted, number}))
        return self.model_copy(update={"reigning": (*self.reigning, number), "promoted": promoted})


@dataclass(frozen=True, slots=True)
class Ledger:
    root: Path

    def create(self) -> None:
        # DuckDB fails on a glob that matches nothing.
        write_text(self._path(0), "")
        if not (self.root / "champion.json").exists():
            self._write_lineage(Lineage())

    def numbers(self) -> list[int]:
        return sorted({int(path.stem) for path in self.root.glob("rounds/[0-9]*.json")} - {0})

    def get(self, number: int) -> Round:
        if number < 1 or not self._path(number).exists():
            raise InputError(f"There is no round {number}. `ares sql 'FROM trends'` lists them.")
        return Round.model_validate_json(self._path(number).read_bytes())

    def save(self, record: Round) -> Round:
        write_text(self._path(record.round), record.model_dump_json() + "\n")
        return record

    def update(self, number: int, **changes: Any) -> Round:
        return self.save(self.get(number).model_copy(update=changes))

    def lineage(self) -> Lineage:
        return Lineage.model_validate_json((self.root / "champion.json").read_bytes())

    def models(self, number: int) -> Models:
        return (self.get(number).candidate if number else None) or Models()

    def promote(self, number: int) -> None:
        """One file names the round, so both of its models become champion in one rename."""
        self._write_lineage(self.lineage().promote(number))

    def roll_back(self) -> None:
        lineage = self.lineage()
        self._write_lineage(lineage.model_copy(update={"reigning": lineage.reigning[:-1]}))

    def _write_lineage(self, lineage: Lineage) -> None:
        write_text(self.root / "champion.json", lineage.model_dump_json() + "\n")

    def _path(self, number: int) -> Path:
        return self.root / "rounds" / f"{number:05}.json"
