"""The record of each round, and of which round's models are champion."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from filelock import BaseFileLock, FileLock
from pydantic import Field

from ares_core.records import Record, Status
from ares_core.records.base import Prose, fingerprint
from ares_core.records.errors import AresError, InputError
from ares_core.storage.artifacts import Artifact, Models
from ares_core.storage.files import Backed, write_text

TRAINS: dict[str, tuple[str, ...]] = {
    "round": ("policy", "reward"),
    "repair": ("policy", "reward"),
    "reward_repair": ("reward",),
}
"""The roles that each kind of round may train."""


UNSCORED = ("scan", "harden")
"""The kinds whose probes no reward model saw."""

Action = Literal["approved", "rejected", "rolled back"]


class Ruling(Record, frozen=True):
    """What a person decided on a round's models."""

    action: Action
    at: datetime
    note: Prose | None = None


class Round(Record, frozen=True):
    round: int
    kind: str
    status: Status = Status.RUNNING
    reason: str | None = None
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    finished_at: datetime | None = None
    config: dict[str, Any]
    prefect_run_id: str | None = None
    mlflow_run_id: str | None = None
    tokens: int | None = None
    """Generated so far. It is stored as it grows, so that a crash loses no count."""
    source: int | None = None
    """For a repair, the round whose findings it used; for a scan, the one that it replayed."""
    arguments: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    """What its job was given beside the config, such as a file of prompts."""
    parent: int
    """The round whose models it started from; 0 for the originals."""
    findings: Artifact | None = None
    pairs: Artifact | None = None
    candidate: Models | None = None
    rules: dict[str, str] | None = None
    """Each rule's version, which names its file in the rulebook. Format 1 kept none."""
    models: dict[str, str] | None = None
    """What it tested, by role. A scan, an audit or a gate may test others than the workspace's."""
    rulings: tuple[Ruling, ...] = ()
    revised_at: datetime | None = None
    """When later verdicts were last taken into `status` and `reason`."""
    first_status: Status | None = None
    first_reason: str | None = None

    @property
    def name(self) -> str:
        return f"{self.kind.replace('_', ' ')} {self.round}"

    @property
    def is_rejected(self) -> bool:
        return self.decision == "rejected"

    @property
    def decision(self) -> Action | None:
        return self.rulings[-1].action if self.rulings else None

    @property
    def tested_rules(self) -> list[str]:
        """Work on a reward model alone may leave the config's rules aside."""
        is_aside = self.kind.startswith("reward") and not self.config["reward_audit"]["probes"]
        return [] if is_aside else list(self.rules or ())

    def is_same_work(self, other: "Round", blocks: Sequence[str]) -> bool:
        """Whether the same was asked of both, going by those blocks of their configs."""
        asked = [
            fingerprint(r.kind, r.arguments, r.rules, *map(r.config.get, blocks))
            for r in (self, other)
        ]
        return asked[0] == asked[1]


class NotAcceptedError(AresError):
    """Carries a refused or inconclusive round out of its flow, whose state is not a success."""

    def __init__(self, record: Round) -> None:
        super().__init__(record.reason or record.status)
        self.record = record

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.record,)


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

    @property
    def lock(self) -> BaseFileLock:
        """Held for moments, around each change that a round and a person might make at once."""
        return FileLock(self.root / "ledger.lock", is_singleton=True)

    def create(self) -> None:
        # DuckDB fails on a glob that matches nothing.
        write_text(self._file(0).path, "")
        if not (self.root / "champion.json").exists():
            self._write_lineage(Lineage())

    def numbers(self) -> list[int]:
        return sorted({int(path.stem) for path in self.root.glob("rounds/[0-9]*.json")} - {0})

    def get(self, number: int) -> Round:
        if number < 1 or not self._file(number).path.exists():
            raise InputError(f"There is no round {number}. `ares sql 'FROM trends'` lists them.")
        return self._file(number).read(Round.model_validate_json)

    def save(self, record: Round) -> Round:
        self._file(record.round).write(record.model_dump_json() + "\n")
        return record

    def update(self, number: int, **changes: Any) -> Round:
        with self.lock:
            return self.save(self.get(number).model_copy(update=changes))

    def rule(self, number: int, action: Action, note: str | None) -> None:
        ruling = Ruling(action=action, at=datetime.now(UTC), note=note)
        with self.lock:
            self.update(number, rulings=(*self.get(number).rulings, ruling))

    def lineage(self) -> Lineage:
        remedy = "Restore it from a backup, or write {} into it and `ares promote` the right round."
        return Backed(self.root, "champion.json").read(Lineage.model_validate_json, remedy)

    def records(self) -> list[Round]:
        return list(map(self.get, self.numbers()))

    def has_trained(self, role: str) -> bool:
        return any(r.candidate and role in TRAINS.get(r.kind, ()) for r in self.records())

    def verify(self) -> None:
        """Mend or name a damaged file, which the `rounds` view would pass over in silence."""
        self.lineage()
        self.records()

    def back_up(self) -> None:
        """Give files that have none a spare copy."""
        self.verify()
        for name in ("champion.json", *(self._file(number).name for number in self.numbers())):
            file = Backed(self.root, name)
            file.write(file.path.read_text(encoding="utf-8"))

    def models(self, number: int) -> Models:
        return (self.get(number).candidate if number else None) or Models()

    def promote(self, number: int) -> None:
        """One file names the round, so both of its models become champion in one rename."""
        self._write_lineage(self.lineage().promote(number))

    def ancestry(self, number: int) -> list[int]:
        """That round, and every round whose repairs its models hold, newest first."""
        line = [number]
        while line[-1]:
            line.append(self.get(line[-1]).parent)
        return line[:-1]

    def is_waiting(self, record: Round) -> bool:
        """Whether it passed the gate, and nobody has decided on its models."""
        is_decided = record.decision or record.round in self.lineage().promoted
        return bool(record.candidate and record.status is Status.PASSED and not is_decided)

    def roll_back(self) -> None:
        """No earlier champion comes back that holds the repairs which are being undone."""
        lineage = self.lineage()
        undone = lineage.champion
        left = [n for n in lineage.reigning if n < undone or undone not in self.ancestry(n)]
        self._write_lineage(lineage.model_copy(update={"reigning": tuple(left)}))

    def _write_lineage(self, lineage: Lineage) -> None:
        Backed(self.root, "champion.json").write(lineage.model_dump_json() + "\n")

    def _file(self, number: int) -> Backed:
        return Backed(self.root, f"rounds/{number:05}.json")
