"""What a round was decided on, so that it can be decided again when verdicts change."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from ares_core.metrics.checks import Check
from ares_core.metrics.outcomes import JUDGED_RATES, Scores
from ares_core.records import Decision, Dropped, Outcome, Record
from ares_core.storage.workspace import Workspace

_TEXTS = {"prompt": ""} | dict.fromkeys(
    ("reply", "system_prompt", "judge_note", "messages", "turns")
)


class Look(Record, frozen=True):
    """One of the gate's two."""

    settled: tuple[Check, ...]
    """The checks that no label can change."""
    sides: tuple[tuple[Outcome, ...], ...]
    """The outcomes behind the others, without their text, in the order of `Scores`."""

    @classmethod
    def of(cls, scores: Scores, checks: Sequence[Check]) -> Self:
        movable = {c.measure for c in checks if c.measure and c.measure[2] in JUDGED_RATES}
        sides = (
            [row.model_copy(update=_TEXTS | {"prompt_id": row.unit}) for row in side.outcomes]
            for side in scores.where(lambda row: row.measure in movable)
        )
        return cls(settled=[c for c in checks if c.measure not in movable], sides=sides)


class Grounds(Record, frozen=True):
    decision: Decision
    """What they came to. A job may have added to its reason, or overruled it."""
    stops: tuple[Decision, ...] = ()
    """What keeps the round from passing, whatever the verdicts."""
    looks: tuple[Look, ...] = ()
    """A scan has none."""
    aimed_at: tuple[str, ...] = ()
    dropped: tuple[Dropped, ...] = ()


def grounds_path(workspace: Workspace, number: int) -> Path:
    return workspace.root / "grounds" / f"{number:05}.json"


def grounds_of(workspace: Workspace, number: int) -> Grounds | None:
    """A round that reached no gate has none, and nor has one of an earlier release."""
    path = grounds_path(workspace, number)
    return Grounds.model_validate_json(path.read_bytes()) if path.exists() else None
