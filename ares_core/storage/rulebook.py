"""Every version of every rule that a workspace has been used with."""

from collections.abc import Sequence
from typing import Any

from ares_core.records import Record
from ares_core.rules.rule import Rule, Splits
from ares_core.storage.files import Backed
from ares_core.storage.workspace import Workspace


class RuleVersion(Record, frozen=True):
    """As plain data, which a later release can read whatever has become of its settings."""

    id: str
    scenario: dict[str, Any]
    judge: dict[str, Any] | None
    splits: Splits
    secret: str | None = None


def keep_rules(workspace: Workspace, rules: Sequence[Rule]) -> None:
    for rule in rules:
        keep(workspace, rule.version, RuleVersion(**rule.model_dump(mode="json")))


def keep(workspace: Workspace, version: str, rule: RuleVersion) -> None:
    Backed(workspace.root, f"rules/{version}.json").write(rule.model_dump_json(indent=1))


def versions(workspace: Workspace) -> list[RuleVersion]:
    files = (Backed(workspace.root, f"rules/{p.name}") for p in workspace.root.glob("rules/*.json"))
    return [file.read(RuleVersion.model_validate_json) for file in files]


def settled_splits(workspace: Workspace) -> dict[str, Splits]:
    """By the scenario's name, which outlasts both an edit and a change of the rule's id."""
    settled: dict[str, Splits] = {}
    for stored in versions(workspace):
        splits = settled.setdefault(stored.scenario["name"], {})
        splits |= {d: splits.get(d, {}) | dealt for d, dealt in stored.splits.items()}
    return settled
