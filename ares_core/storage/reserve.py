"""The validation and held-out probes, which outlive every cache and release."""

from dataclasses import dataclass
from pathlib import Path

from ares_core.records import Draw, Dropped, Triplet
from ares_core.records.base import fingerprint
from ares_core.rules.scenario import Scenario
from ares_core.storage.schemas import DROPPED, PROBES, write_records
from ares_core.storage.workspace import Workspace


def reserved_path(workspace: Workspace, name: str, rule: str, scenario: Scenario) -> Path:
    return workspace.root / "reserved" / f"{name}-{fingerprint(rule, scenario.version)}.parquet"


def every_reserved(workspace: Workspace) -> list[Triplet]:
    """Those of earlier versions too: a model was measured on them."""
    paths = sorted(workspace.root.glob("reserved/*.parquet"))
    return [probe for path in paths for probe in workspace.read(path, PROBES)]


@dataclass(frozen=True, slots=True)
class HeldOutSet:
    """One set. Its probes are only ever added to, by those that a failed server still owes."""

    workspace: Workspace
    path: Path

    @property
    def probes(self) -> list[Triplet]:
        return list(self.workspace.read(self.path, PROBES)) if self.path.exists() else []

    @property
    def owed(self) -> list[Draw]:
        if not self._debts.exists():
            return []
        written = {probe.draw for probe in self.probes}
        return [d.draw for d in self.workspace.read(self._debts, DROPPED) if d.draw not in written]

    def add(self, probes: list[Triplet], lost: list[Dropped]) -> None:
        # Debts come first only for a new set, so that no crash can lose a draw.
        if not self.path.exists():
            write_records(self._debts, DROPPED, lost)
        write_records(self.path, PROBES, self.probes + probes)
        write_records(self._debts, DROPPED, lost)

    @property
    def _debts(self) -> Path:
        return self.path.parent / "owed" / self.path.name
