"""Every version of every rule that a workspace has been used with."""

import os
from collections.abc import Sequence
from typing import Any

from ares_core.records import Record
from ares_core.rules.rule import Rule, Splits
from ares_core.secrecy.masking import guard
from ares_core.secrecy.sealing import is_seal, sealed
from ares_core.storage.files import Backed
from ares_core.storage.workspace import Workspace


class RuleVersion(Record, frozen=True):
    """As plain data, which a later release can read whatever has become of its settings."""

    id: str
    scenario: dict[str, Any]
    judge: dict[str, Any] | None
    splits: Splits
    secret: str | None = None
    """One from the environment is sealed until the assistant has said it."""
    variable: str | None = None


def keep_rules(workspace: Workspace, rules: Sequence[Rule], *, was_said: bool = False) -> None:
    """A reply that holds a secret must be masked even where its variable is not set."""
    for rule in rules:
        if was_said or not (workspace.root / f"rules/{rule.version}.json").exists():
            stored = sealed(rule.model_dump(mode="json")) | (
                {"secret": rule.secret} if was_said else {}
            )
            keep(workspace, rule.version, RuleVersion(**stored))


def guard_stored_secrets(workspace: Workspace) -> None:
    for rule in versions(workspace):
        guard(os.environ.get(rule.variable or "", "").strip(), rule.variable)
        guard(None if is_seal(rule.secret) else rule.secret)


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
